"""One block, and what the layouts of blocks have in common."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from engine.tables.cells import Cell, CellError, as_text, is_number, read_cell
from engine.tables.grids import Grid
from engine.tables.times import CLOCK, MOMENT, TWO_FIELDS, stamp
from engine.tables.units import SECONDS

Line = Sequence[Cell]

LINES_ABOVE = 6  # how far above the wells their times may stand

# Gen5 names the channel after a degree sign, which few of the ways to save a file leave as it was.
_TEMPERATURE_OF = re.compile(r"T[^\x00-\x7f]{1,3} (.+)|T[^\w\s] (.+)")
_LOG = re.compile(
    r"(cycles?|zykl\w+|kinetic read|temp\w*|(conc\. )?c?o2|humidity|well positions|wells?)\b.*"
    r"|read( #| nr\.?)?|t\W.*|t|<>|",
    re.IGNORECASE,
)
_DAY = SECONDS["d"]


@dataclass(frozen=True, eq=False)
class Block:
    """`cells[k]` has the readings of `wells[k]`, one for each of `times`. A single read has the time "".

    By their headings, `by_cycle` has the further lines with a cell for each time, such as the reader's log
    of temperatures, and `by_well` those with a cell for each well.
    """

    grid: Grid
    rows: range
    wells: list[str]
    times: Line
    time_unit: str
    cells: list[Line]
    label: str = ""
    by_cycle: Mapping[str, Line] = field(default_factory=dict)
    by_well: Mapping[str, Line] = field(default_factory=dict)

    @property
    def place(self) -> str:
        label = f" {self.label!r}" if self.label else ""
        return f"{self.grid.name}, the block{label} at row {self.rows.start + 1}"

    def cut(self, starts: Sequence[int]) -> list["Block"]:
        """Its parts, which begin at these cycles."""
        return [
            replace(
                self,
                times=self.times[part],
                cells=[cells[part] for cells in self.cells],
                by_cycle={heading: cells[part] for heading, cells in self.by_cycle.items()},
            )
            for part in (slice(*ends) for ends in pairwise([*starts, len(self.times)]))
        ]

    def without_repeats(self) -> list["Block"]:
        """A well that is listed again has been read again, so there another block begins."""
        seen: Counter[str] = Counter()
        parts: dict[int, list[int]] = defaultdict(list)
        for index, well in enumerate(self.wells):
            seen[well] += 1
            parts[seen[well]].append(index)
        return [
            replace(
                self,
                wells=[self.wells[k] for k in own],
                cells=[self.cells[k] for k in own],
                by_well={heading: [cells[k] for k in own] for heading, cells in self.by_well.items()},
            )
            for own in parts.values()
        ]

    def is_read(self, cycle: int) -> bool:
        return any(is_number(cells[cycle]) for cells in self.cells)

    def unwrapped_times(self) -> list[Cell]:
        """A spreadsheet that saves 24:10:00 as text writes 0:10:00. A cycle with no readings is padding."""
        times, days, last = list(self.times), 0, 0.0
        for index, found in enumerate(map(stamp, self.times)):
            if found and found.unit == CLOCK and self.is_read(index):
                seconds = float(found.number)
                days += last - seconds > _DAY / 2 and last < _DAY
                times[index], last = f"{days} d {times[index]}" if days else times[index], seconds
        return times


def at(row: Line, column: int) -> Cell:
    return row[column] if column < len(row) else ""


def is_time(cell: Cell) -> bool:
    return is_number(cell) or stamp(cell) is not None


def is_duration(cell: Cell) -> bool:
    found = stamp(cell)
    return found is not None and found.unit != MOMENT


def rough_time(cell: Cell, unit: str) -> float:
    """A time, well enough to put it in order. NaN where that cannot be told, as across midnight."""
    number, own = stamp(cell) or (cell, unit)
    if own == TWO_FIELDS or (own == MOMENT and float(number) < SECONDS["d"]):
        return math.nan
    try:
        return read_cell(number, set)[0] * SECONDS.get(own, 1)
    except CellError:  # such as 1,800, which is settled or refused when the times are read
        return math.nan


def is_log(heading: str) -> bool:
    """Whether it heads the reader's own record of cycles, temperatures or gases."""
    return bool(_LOG.fullmatch(heading) or _TEMPERATURE_OF.fullmatch(heading))


def channel_in(headings: Line) -> str:
    matches = (_TEMPERATURE_OF.fullmatch(as_text(cell)) for cell in headings)
    return next((match[1] or match[2] for match in matches if match), "")
