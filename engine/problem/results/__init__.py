"""A lab's file becomes readings. Every row and column is understood, or left out by name, or refused.

read.py       the way in: a table, or a plate reader's export
task.py       what was ordered, and what the user said about the file
shape.py      where the table is in a sheet: its header rows, its body, what stands between
headings.py   what one heading says
columns.py    what each column is for
rows.py       which rows are readings of this experiment
strays.py     the columns and blocks that nothing explains
clock.py      times, in the model's unit
values.py     a table's numbers, in the model's units
plate.py      an export's numbers, with plate_map.py
entries.py    what both lead to, less the blanks
checks.py     whether the numbers can be what the assay measures
overlap.py    whether a run has these readings already
"""

from engine.problem.results.read import read_result
from engine.problem.results.task import is_reveal

__all__ = ["is_reveal", "read_result"]
