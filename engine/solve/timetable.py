"""Runs become the flat tables that the integrators and the readouts work from."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernel.tables import Packed
from engine.model.expr import TIME
from engine.model.system import Schedule, System
from engine.solve.cycles import must_settle
from engine.solve.layout import RunTable
from engine.solve.readouts import ReadingTable, Shape
from engine.solve.runs import ModelRun


def _joined(parts: Sequence[Sequence[float] | np.ndarray], kind: type = np.int64) -> np.ndarray:
    return np.concatenate([np.zeros(0, kind), *(np.ravel(part) for part in parts)]).astype(kind)


def _offsets(counts: Sequence[int] | Ints) -> Ints:
    return np.cumsum(_joined([[0], counts]))


def _periods_of(schedule: Schedule, times: Floats) -> Ints:
    starts = schedule.starts
    after_steps = schedule.read_after_steps | (times <= schedule.first_time)
    return np.where(after_steps, starts.searchsorted(times, "right"), starts.searchsorted(times, "left")) - 1


class Timetable:
    """With `is_direct`, every reading is a bare state, and its sample's slot is its position."""

    def __init__(
        self,
        system: System,
        schedules: Sequence[Schedule],
        shapes: Sequence[tuple[Shape, list[str]]],
        runs: Sequence[ModelRun],
        positions: int,
        by_unknown: bool = False,
    ) -> None:
        self._system = system
        self._time = _joined([run.times for run in runs], np.float64)
        self._position = _joined([run.positions for run in runs])
        self._run = np.repeat(np.arange(len(runs)), [len(run.times) for run in runs])
        self.columns = _joined([run.columns for run in runs]).reshape(len(runs), len(system.unknowns))
        # Where the gradient by each unknown goes, run by run.
        self.gradient_columns = np.indices(self.columns.shape)[1] if by_unknown else self.columns
        self._lay_out_periods(schedules, runs)
        readout = _joined([run.readouts for run in runs])
        order = np.argsort(readout, kind="stable")
        used, firsts = np.unique(readout[order], return_index=True)
        self.shapes = list(dict.fromkeys(shape for shape, _ in shapes))
        number = {shape: k for k, shape in enumerate(self.shapes)}
        groups = [
            (*shapes[int(k)], readings)
            for k, readings in zip(used, np.split(order, firsts[1:]), strict=False)
        ]
        self._groups = sorted(groups, key=lambda group: number[group[0]])
        self.is_direct = all(shape.states == 1 and not shape.formula.args for shape, _, _ in groups)
        self.runs, slots = self._run_table(positions)
        self.packed_runs = Packed(self.runs)
        self.followers, self.leaders = self._shared_equilibria(schedules, runs)
        self.readings = self._reading_table(positions, slots, number)

    def _lay_out_periods(self, schedules: Sequence[Schedule], runs: Sequence[ModelRun]) -> None:
        """Each run has its schedule's periods up to its last reading."""
        periods, starts, ends, fires, settings, ends_cycle = [], [], [], [], [], []
        for run in runs:
            schedule = schedules[run.schedule]
            periods.append(_periods_of(schedule, run.times))
            used = schedule.starts[: periods[-1].max(initial=schedule.cycle_periods) + 1]
            starts.append(np.where(np.isfinite(used), used, 0.0))
            end = np.append(used[1:], run.times.max(initial=starts[-1][-1]))
            ends.append(np.where(np.isfinite(used), end, np.inf))
            fires.append([not schedule.read_after_steps] * (len(used) - 1) + [True])
            settings.append(schedule.settings[: len(used)])
            ends_cycle.append(np.arange(1, len(used) + 1) == schedule.cycle_periods)
        self._ends_cycle = _joined(ends_cycle)
        self._first_period = _offsets([len(each) for each in starts])
        self._period = _joined(periods) + self._first_period[self._run]
        self._start, self._end = _joined(starts, np.float64), _joined(ends, np.float64)
        self._fires_at_end, self._settings = _joined(fires), _joined(settings, np.float64)

    def _shared_equilibria(
        self, schedules: Sequence[Schedule], runs: Sequence[ModelRun]
    ) -> tuple[Ints, Ints]:
        """The runs whose pre-equilibration repeats that of an earlier run, and those earlier runs."""
        first: dict[bytes, int] = {}
        leaders = np.arange(len(runs))
        for k, run in enumerate(runs):
            schedule = schedules[run.schedule]
            if schedule.starts[0] == -np.inf:
                leaders[k] = first.setdefault(
                    schedule.settings[0].astype(float).tobytes() + self.columns[k].tobytes(), k
                )
        followers = np.flatnonzero(leaders != np.arange(len(runs)))
        return followers, leaders[followers]

    def _run_table(self, positions: int) -> tuple[RunTable, Ints]:
        """Also gives the slot of each state that a reading needs, group by group and then state by state."""
        row = {name: k for k, name in enumerate(self._system.states)}
        wanted = [(row[name], at) for shape, names, at in self._groups for name in names[: shape.states]]
        reading = _joined([at for _, at in wanted])
        state = _joined([np.full(len(at), k) for k, at in wanted])
        period, time = self._period[reading], self._time[reading]
        order = np.lexsort((state, time, period))
        if self.is_direct:
            kept, slots = order, self._position[reading]
        else:
            keys = np.stack([period, time, state])[:, order]
            is_new = np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0))[: len(order)]
            kept, slots = order[is_new], np.empty_like(order)
            slots[order] = np.cumsum(is_new) - 1
        ends = np.cumsum(np.bincount(period[kept], minlength=len(self._start)))
        read_states = np.unique(state)
        table = RunTable(
            runs=len(self.columns),
            unknowns=len(self._system.unknowns),
            setting_count=len(self._system.settings),
            slots=positions if self.is_direct else len(kept),
            read_count=len(read_states),
            read_states=read_states,
            columns=self.columns,
            first_period=self._first_period,
            start=self._start,
            end=self._end,
            fires_at_end=self._fires_at_end,
            ends_cycle=self._ends_cycle,
            settles=_joined([must_settle(self._system, read_states) if self._ends_cycle.any() else []]),
            settings=self._settings,
            first_sample=_joined([[0], ends + np.arange(1, len(ends) + 1)]),
            sample_time=np.insert(time[kept], ends, np.nan),
            sample_state=np.insert(state[kept], ends, 0),
            sample_slot=np.insert(slots[kept], ends, 0),
        )
        return table, slots

    def _reading_table(self, positions: int, slots: Ints, number: dict[Shape, int]) -> ReadingTable:
        unknown = {name: k for k, name in enumerate(self._system.unknowns)}
        setting = {name: k for k, name in enumerate(self._system.settings)}
        arguments, gradient_places, counts = [], [], np.zeros(len(number), np.int64)
        for shape, names, readings in self._groups:
            own, slots = np.split(slots, [shape.states * len(readings)])
            places = list(own.reshape(shape.states, len(readings)))
            columns = np.zeros((len(readings), shape.arity), np.int64)
            for name in names[shape.states :]:
                if name in unknown:
                    columns[:, len(places)] = self.gradient_columns[self._run[readings], unknown[name]]
                    places.append(self.columns[self._run[readings], unknown[name]])
                elif name == TIME.name:
                    places.append(len(self._settings) + readings)
                else:
                    places.append(self._period[readings] * len(setting) + setting[name])
            arguments.append(np.transpose(places))
            gradient_places.append(columns)
            counts[number[shape]] += len(readings)
        order = _joined([readings for _, _, readings in self._groups])
        return ReadingTable(
            positions=positions,
            slots=self.runs.slots,
            first_reading=_offsets(counts),
            first_argument=_offsets(counts * _joined([[shape.arity for shape in number]])),
            arguments=_joined(arguments),
            gradient_columns=_joined(gradient_places),
            numbers=np.append(self._settings, self._time),
            position=self._position[order],
            run=self._run[order],
        )
