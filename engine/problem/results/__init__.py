"""A lab's file becomes readings. Every row and column is understood, or left out by name, or refused.

The way in is read.py, and task.py holds what was ordered and what the user said.

A table goes through these, in order:
    shape.py       where it is in its sheet (sheet.py), and what each heading says (headings.py)
    columns.py     what each column is for (layout.py, strips.py)
    rows.py        which rows are readings of this experiment, and under which perturbation (lanes.py)
    coverage.py    whether it has what was ordered
    strays.py      the columns that nothing explains (labels.py), and the blocks of rows (sections.py)
    title.py       the text above its header
    values.py      its numbers (missing.py, units.py)

A plate reader's export goes through plate.py, with channels.py and plate_map.py.

Both have their times read by clock.py (with schedule.py), give entries.py, and end in checks.py.
overlap.py tells whether rows are copies, or a run has the readings already.
"""

from engine.problem.results.read import read_result
from engine.problem.results.task import is_reveal

__all__ = ["is_reveal", "read_result"]
