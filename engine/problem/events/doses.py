"""The dose records of an event table become protocols."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from engine import limits
from engine.arrays import Bools, Floats, Ints
from engine.model.expr import ZERO, Expr, number, substitute
from engine.model.protocol import Change, Protocol, Step, TimedStep
from engine.problem.events.columns import Columns
from engine.problem.setting import tidy

_MOMENT = 1e-9  # relative: parts a reading from a dose of the same time, in the order of their rows
_ROUNDING = 0.01  # by which a rounded RATE may miss the amount over the duration


@dataclass(frozen=True)
class Route:
    """Where a dose goes. A dose is an amount, so a concentration rises by the dose over its `volume`."""

    state: str
    volume: Expr
    lag: Expr
    fraction: Expr


class Doses:
    """By row. `routes` are by CMT, and that under "" takes any dose."""

    def __init__(self, columns: Columns, times: Floats, per_time: float, routes: Mapping[str, Route]) -> None:
        self.times, self._amounts = times, columns.numbers("amt")
        self._as_written, self._per_time = (columns.numbers("time"), columns.numbers("ii")), per_time
        rates, self._intervals = columns.numbers("rate") / per_time, columns.numbers("ii") * per_time
        self._repeats, self._steady = columns.numbers("addl"), columns.codes("ss", (0, 1)) == 1
        self._rates, self._durations = rates, columns.numbers("dur") * per_time
        flows = (self._amounts > 0) | (self._steady & (rates > 0))
        evid = columns.codes("evid", (0, 1, 2, 3, 4), missing=-1)
        self.evid = np.where(evid < 0, flows, evid)
        self.given: Bools = np.isin(self.evid, (1, 4)) & flows
        self.restarts: Bools = np.isin(self.evid, (3, 4)) | (self.given & self._steady)
        self._routes = [routes.get(cmt) or routes.get("") for cmt in columns.texts("cmt")]
        self._check(columns, flows, routes)

    def _check(self, columns: Columns, flows: Bools, routes: Mapping[str, Route]) -> None:
        given, repeated = self.given, (self._repeats > 0) | (self._steady & (self._amounts > 0))
        columns.refuse(self._amounts < 0, "amt", "a dose cannot be negative")
        columns.refuse(
            np.isin(self.evid, (1, 4)) & np.isnan(columns.numbers("amt", np.nan)) & ~flows,
            "amt",
            "a dose needs its amount",
        )
        columns.refuse(flows & ~given, "evid", "a row with an AMT is a dose, whose EVID is 1 or 4")
        columns.refuse(
            given & (self._rates < 0), "rate", "a modelled rate or duration (RATE -1 or -2) cannot be fitted"
        )
        columns.refuse(given & (self._durations < 0), "dur", "a duration cannot be negative")
        infused = self._rates * self._durations
        differs = (infused > 0) & ~np.isclose(infused, self._amounts, rtol=_ROUNDING, atol=0)
        columns.refuse(given & differs, "dur", "with a RATE too, the duration must be AMT / RATE")
        emptied = np.array([cmt.startswith("-") for cmt in columns.texts("cmt")])
        columns.refuse(emptied, "cmt", "a compartment cannot be switched off by a negative CMT")
        columns.refuse(
            given & repeated & (self._intervals <= 0), "ii", "ADDL and SS need a positive interval"
        )
        wrong = (self._repeats < 0) | (self._repeats % 1 != 0) | (self._repeats >= limits.STEPS)
        columns.refuse(given & wrong, "addl", f"ADDL must be a whole number under {limits.STEPS:,}")
        lost = given & np.array([route is None for route in self._routes])
        columns.refuse(lost, "cmt", f"'doses_into' has a state only for CMT {', '.join(routes)}")
        if (
            "" in routes
            and len({cmt for cmt, dose in zip(columns.texts("cmt"), given, strict=True) if dose}) > 1
        ):
            raise columns.table.refusal(
                'doses go to several compartments: give each its state, as in doses_into = { 1 = "gut", '
                '2 = "central" }.',
                None,
                columns["cmt"],
            )

    def check_steady_states(self, columns: Columns, largest: Mapping[Expr, Expr]) -> None:
        """One interval is repeated, so what arrives after it would be lost. `largest` has upper bounds."""
        late = np.zeros(len(self.times), bool)
        for row in np.flatnonzero(self.given & self._steady & (self._amounts > 0)).tolist():
            step, interval = self._step(row, 0.0), tidy(self._intervals[row])
            lag, lasts = (e.value if e.is_number else 0.0 for e in substitute([step.at, step.over], largest))
            late[row] = lag >= interval or tidy(lag + lasts) > interval
        cause = "at steady state the interval must hold a dose's infusion and lag, up to their upper bounds"
        columns.refuse(late, "ii", cause)

    def occasions(self, rows: Ints) -> list[Ints]:
        """A reset or a steady-state dose forgets all that came before, so it begins a new simulation."""
        return [each for each in np.split(rows, np.flatnonzero(self.restarts[rows])) if len(each)]

    def protocol(self, rows: Ints, read: Bools) -> Protocol:
        """Of one occasion. `read` marks the table's readings."""
        first, dosed = rows[0], rows[self.given[rows]]
        start = float(self.times[first] if self.restarts[first] else min(self.times[first], 0.0))
        steps = [step for row in dosed for step in self._steps(row)]
        protocol = Protocol(start=start)
        if self.given[first] and self._steady[first]:
            cycle = float(self._intervals[first]) or 1.0
            protocol = Protocol(start=start - cycle, cycle=cycle)
            steps.insert(0, self._step(first, protocol.start))
        elif len(dosed) and self.times[dosed[0]] == start and read[first : dosed[0]].any():
            protocol = Protocol(start=start - moment(start))  # a reading at the start would follow the dose
        plain: dict[float, tuple[Change, ...]] = {}
        for step in (step for step in steps if step.at.is_number and step.over is ZERO):
            plain[step.at.value] = plain.get(step.at.value, ()) + step.changes
        timed = tuple(step for step in steps if not (step.at.is_number and step.over is ZERO))
        return replace(protocol, steps=tuple(Step(time, plain[time]) for time in sorted(plain)), timed=timed)

    def reading_times(self, rows: Ints, start: float) -> Floats:
        """A reading comes before a dose of its time, unless its row is below that of the dose."""
        times = self.times[rows]
        last_dose = np.maximum.accumulate(np.where(self.given[rows], times, -np.inf))
        return np.where((last_dose == times) & (times > start), times + moment(times), times)

    def _steps(self, row: int) -> Iterator[TimedStep]:
        if self._amounts[row] > 0:  # a steady infusion ends at its record
            yield self._step(row, self.times[row])
            # In the table's own unit, so that a trough at a repeat's time gets the very same number.
            time, interval = (column[row] for column in self._as_written)
            for repeat in range(1, int(self._repeats[row]) + 1):
                yield self._step(row, tidy(time + repeat * interval) * self._per_time)

    def _step(self, row: int, time: float) -> TimedStep:
        route, rate = self._routes[row], float(self._rates[row])
        assert route
        if not self._amounts[row]:
            over = number(float(self._intervals[row]) or 1.0)
            return TimedStep(
                number(float(time)), (Change(route.state, "add", rate * over / route.volume),), over
            )
        amount = float(self._amounts[row]) * route.fraction
        over = amount / rate if rate else number(float(self._durations[row]))
        return TimedStep(float(time) + route.lag, (Change(route.state, "add", amount / route.volume),), over)


def moment(time: float | Floats) -> float:
    return _MOMENT * max(float(np.max(np.abs(time))), 1.0)
