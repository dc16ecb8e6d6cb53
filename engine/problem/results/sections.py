"""Blocks of rows under one header. They are replicates only if they say so."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.problem.results.labels import REPLICATE
from engine.problem.results.lanes import titled_lane
from engine.problem.results.sheet import Sheet
from engine.problem.results.task import Task, listed
from engine.tables.cells import folded


def check_sections(task: Task, sheet: Sheet, keys: Sequence[object], times: Floats) -> None:
    """A title starts another block, and so does an empty row after which the times start again."""
    table, starts = sheet.table, sorted(sheet.asides)
    blocks: dict[int, list[int]] = defaultdict(list)
    for row, number in enumerate(table.rows):
        blocks[bisect(starts, number)].append(row)
    seen: set[object] = set()
    passed, latest = 0, -np.inf
    for count, rows in blocks.items():
        between = starts[passed:count]
        titles = [sheet.asides[number] for number in between if sheet.asides[number]]
        repeats = bool(seen & {keys[row] for row in rows})
        if seen and titles and not all(_is_known_title(task, title) for title in titles):
            runs_on = (
                len(titles) == len(between) and titles[-1].startswith("#") and times[rows].min() > latest
            )
            if not runs_on:
                task.doubt(_second_block(sheet, between[-1], f"'{titles[-1][:40]}'"))
        elif repeats and not titles and len(set(times[rows].tolist())) > 1:
            task.doubt(_second_block(sheet, between[-1], "an empty row or a second header"))
        seen.update(keys[row] for row in rows)
        passed, latest = count, max(latest, times[rows].max())
    remarks = [number for number, text in sheet.asides.items() if text and not _is_known_title(task, text)]
    task.ignored += [f"the text in row{'s' * (len(remarks) > 1)} {listed(remarks)}"] if remarks else []


def _is_known_title(task: Task, title: str) -> bool:
    stem = re.fullmatch(r"[# ]*(.*?)[ _#]*(?:\d+|\b[a-z]):?", folded(title))
    return bool(titled_lane(task, title) or (stem and REPLICATE.fullmatch(stem[1])))


def _second_block(sheet: Sheet, number: int, mark: str) -> InputError:
    line = "column" if sheet.table.is_transposed else "row"
    return InputError(
        f"{sheet.table.name}, {line} {number}: {mark} starts a second block of readings. "
        "Put above it the name of "
        "its perturbation, or 'replicate 2' if it repeats the first. If it is of something else, delete it."
    )
