"""A plate reader's export and its plate map become entries."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from engine import limits
from engine.arrays import Bools, Floats
from engine.errors import InputError
from engine.problem.readings import Readings
from engine.problem.results.channels import labels_to_read
from engine.problem.results.clock import Clock
from engine.problem.results.entries import Entries
from engine.problem.results.plate_map import PlateMap, read_map
from engine.problem.results.sheet import check_hidden, is_quantity
from engine.problem.results.task import BLANK, Task, counted, listed
from engine.problem.results.units import Units
from engine.record.options import Remedy, UnsettledError
from engine.tables.blocks.block import Block, is_log
from engine.tables.cells import Cell, CellError, decimal_uses, read_cell, split_heading
from engine.tables.units import looks_like_unit


def read_plate(task: Task, name: str, channels: dict[str, list[Block]]) -> Entries:
    marks, units, numbers = (
        read_map(task),
        Units(task),
        _Numbers(list(chain.from_iterable(channels.values()))),
    )
    parts, origins, rows, unmarked = [], [], 0, set()
    for label, observable in labels_to_read(task, name, list(channels)).items():
        unit = unit if looks_like_unit(unit := split_heading(label, ())[1]) else ""
        read_wells: set[str] = set()
        for block in channels[label]:
            own = [index for index, well in enumerate(block.wells) if well in marks.lanes]
            unmarked |= set(block.wells) - marks.lanes.keys()
            if not own:
                continue
            _check_cycles(task, block)
            _check_wells(task, block, marks)
            check_hidden(task, block.grid, block.rows)
            times = _times(task, block, numbers)
            values, sides = numbers.of_wells(block, own)
            values = _without_codes(task, block, own, values, sides == 0)
            # A run that was stopped early leaves cycles with no readings, and in Gen5 with the time 0.
            was_read = ~np.isnan(values).all(axis=0) | (
                times > np.r_[-np.inf, np.fmax.accumulate(times)[:-1]]
            )
            times, values, sides = times[was_read], values[:, was_read], sides[:, was_read]
            _check_each_time_is_once(block, times)
            wells = [block.wells[index] for index in own]
            rows += len(wells)
            values = units.convert(values.ravel(), observable, unit, block.place)
            read_wells |= {
                well
                for well, line in zip(wells, values.reshape(len(wells), -1), strict=True)
                if not np.isnan(line).all()
            }
            parts.append((observable, wells, times, values, sides.ravel()))
            origins += [(block, well, len(times)) for well in wells]
        if lacking := [well for well in marks.lanes if well not in read_wells]:
            task.notes.append(f"There is no {observable} for {listed(lacking)}.")
    samples = [well for well, lane in marks.lanes.items() if lane != BLANK]
    seen = {well for _, well, _ in origins}
    if absent := [well for well in marks.lanes if well not in seen]:
        raise InputError(
            f"{name}: the plate map marks {listed(absent)}, but the export has no such well. "
            "Is it this plate's map?"
        )
    if sum(len(part[3]) for part in parts) > limits.READINGS:
        raise InputError(f"{name}: there are more than {limits.READINGS:,} readings, which is the limit.")
    task.notes.append(f"The wells read are {listed(samples)}.")
    task.ignored += [f"{counted(len(unmarked), 'well')} in all"] if unmarked else []
    if BLANK not in marks.lanes.values():
        task.notes.append("No well is marked blank, so nothing is subtracted.")
    wells, sizes = [well for _, well, _ in origins], [size for _, _, size in origins]
    readings = Readings(
        np.repeat([marks.lanes[well] for well in wells], sizes),
        np.repeat([part[0] for part in parts], [len(part[3]) for part in parts]),
        np.concatenate([np.tile(times, len(own)) for _, own, times, _, _ in parts]),
        np.concatenate([part[3] for part in parts]),
        np.concatenate([part[4] for part in parts]),
        subject=np.repeat([marks.subjects.get(well, "") for well in wells], sizes),
        conditions={
            key: np.repeat([each[well] for well in wells], sizes) for key, each in marks.conditions.items()
        },
    )

    def refusal(cause: str, entry: int, of_time: bool) -> InputError:
        block, well, _ = origins[int(np.searchsorted(np.cumsum(sizes), entry, side="right"))]
        return InputError(f"{block.place}, well {well} at time {readings.time[entry]:g}: {cause}.")

    return Entries(name, 0, readings, refusal, np.zeros(len(readings), bool), np.full(len(readings), np.nan))


def _without_codes(task: Task, block: Block, own: list[int], values: Floats, plain: Bools) -> Floats:
    """`values` are [one of its `own` wells, cycle]."""

    def place(entry: int) -> str:
        return f"{block.place}, well {block.wells[own[entry // values.shape[1]]]}"

    return task.codes.in_readings(values.ravel(), plain.ravel(), place).reshape(values.shape)


def _check_cycles(task: Task, block: Block) -> None:
    """What stands beside the times tells no well from another, but may say that something changed."""
    for heading, cells in block.by_cycle.items():
        if is_log(heading):
            continue
        if task.is_blank(heading) and not task.ignores(heading):
            cause = f"to subtract '{heading}', head it with a well's name, and mark that blank in the map"
            remedy = Remedy("ignore", heading)
            raise UnsettledError(f"{block.place}: {cause}. If that is done already: {remedy}.", remedy)
        if len(set(cells) - {""}) > 1 and not task.ignores(heading):
            remedy = Remedy("ignore", heading)
            cause = f"'{heading}' varies and is not understood. If it does not matter: {remedy}."
            raise UnsettledError(f"{block.place}: {cause}", remedy)
        task.ignored.append(heading)


def _check_wells(task: Task, block: Block, marks: PlateMap) -> None:
    """The map says what is in a well. A name beside it only labels it, but a number may be its dose."""
    for heading, cells in block.by_well.items():
        lanes = (marks.lanes.get(well, BLANK) for well in block.wells)
        pairs = {(lane, cell) for lane, cell in zip(lanes, cells, strict=True) if lane != BLANK}
        differ = len(pairs) > len({lane for lane, _ in pairs}) and any(is_quantity(c) for _, c in pairs)
        name = task.conditions.find(split_heading(heading, ())[0])
        if (differ or name) and name not in marks.conditions and not task.ignores(heading):
            remedy = Remedy("ignore", heading)
            cause = (
                f"'{heading}' sets the wells apart. If it is a quantity of the model, give it a column in "
                f"the plate map. If it is only a label or was worked out from the readings: {remedy}."
            )
            raise UnsettledError(f"{block.place}: {cause}", remedy)
        task.ignored.append(heading)


def _check_each_time_is_once(block: Block, times: Floats) -> None:
    distinct, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if (counts > 1).any():
        raise InputError(
            f"{block.place}: its wells are read more than once at time {distinct[counts.argmax()]:g}. "
            "Give each channel a block of its own."
        )


def _times(task: Task, block: Block, numbers: "_Numbers") -> Floats:
    if list(block.times) == [""]:
        if len(task.times) != 1:
            raise InputError(
                f"{block.place}: it is a single read with no time. Export the kinetic run, "
                "or write a table with a time column."
            )
        task.notes.append(f"The single read is taken to be at the ordered time, {task.times[0]:g}.")
        return task.times
    cells = block.unwrapped_times()
    if cells != list(block.times):
        task.notes.append("The clock starts again at 24:00:00, so a day is added each time.")
    return Clock(task, block.place, block.time_unit).read(
        cells, lambda _, cell: numbers.read(cell, block.place)[0]
    )


class _Numbers:
    """Reads one sheet's cells. Its blocks show its decimal mark; its dates and versions would mislead."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks

    @cached_property
    def _uses(self) -> set[str]:
        lines = (
            line for block in self._blocks for line in (block.times, *block.cells, *block.by_cycle.values())
        )
        uses = decimal_uses(set(chain.from_iterable(lines)))
        return (
            uses | {"decimal ."} if self._blocks[0].grid.decimal_point and "decimal ," not in uses else uses
        )

    def read(self, cell: Cell, place: str) -> tuple[float, int]:
        try:
            return read_cell(cell, lambda: self._uses)
        except CellError as error:
            raise InputError(f"{place}: {error}") from None

    def of_wells(self, block: Block, own: list[int]) -> tuple[Floats, NDArray[np.int8]]:
        """Most wells hold nothing but plain numbers, which are read in one go."""
        values = np.empty((len(own), len(block.times)))
        sides = np.zeros(values.shape, np.int8)
        has_points = decimal_uses(chain.from_iterable(block.cells[index] for index in own[:4])) == {
            "decimal ."
        }
        known: dict[Cell, tuple[float, int]] = {}
        for row, index in enumerate(own):
            cells = block.cells[index]
            with suppress(ValueError):
                if has_points or all(isinstance(cell, float) for cell in cells):
                    values[row] = list(map(float, cells))
                    continue
            place = f"{block.place}, well {block.wells[index]}"
            known |= {cell: self.read(cell, place) for cell in set(cells).difference(known)}
            values[row], sides[row] = np.array([known[cell] for cell in cells]).T
        return values, sides
