"""The form that solvers take: one set of equations for all protocols, which differ only in numbers."""

import math
from dataclasses import dataclass

from engine.arrays import Floats
from engine.model.expr import Expr


@dataclass(frozen=True)
class Event:
    """An SBML event without delay. It fires when `trigger` turns from 0 to 1.

    Each of `rescalings` is a state, which is then multiplied by the first formula as it was just before the
    assignments, and divided by the second as it is just after. They keep amounts when volumes change.
    """

    name: str
    trigger: Expr
    assignments: tuple[tuple[str, Expr], ...]
    initially_true: bool = True
    persistent: bool = True
    values_from_trigger_time: bool = True
    priority: Expr | None = None
    rescalings: tuple[tuple[str, Expr, Expr], ...] = ()

    @property
    def formulas(self) -> list[Expr]:
        values = [value for _, value in self.assignments]
        values += [factor for _, times, over in self.rescalings for factor in (times, over)]
        return [self.trigger, *values, *([self.priority] if self.priority else [])]


@dataclass(frozen=True)
class System:
    """Formulas here hold only TIME and the symbols in `states`, `unknowns` and `settings`.

    `initial`, `rates` and `jumps` have one formula per state. `initial` holds no states. `jumps` gives the
    state on entering any period but the first, from the state before it and the new period's settings.
    """

    states: tuple[str, ...]
    unknowns: tuple[str, ...]
    settings: tuple[str, ...]
    initial: tuple[Expr, ...]
    rates: tuple[Expr, ...]
    jumps: tuple[Expr, ...]
    readouts: tuple[Expr, ...]
    events: tuple[Event, ...] = ()


@dataclass(frozen=True, eq=False)
class Schedule:
    """One protocol as numbers: period k begins at `starts[k]` and has `settings[k]`.

    Starts increase strictly, except that a step at the very start makes a first period of no length.
    A first start of -inf is a pre-equilibration: its clock runs from 0 until the state is steady, and a
    second period always follows. A reading at the start of a period belongs to the period before, except
    at the first finite start or with `read_after_steps`. A reading at time inf is the steady state.
    The first `cycle_periods` are repeated until the state is periodic, and another period always follows.
    """

    starts: Floats
    settings: Floats
    read_after_steps: bool = False
    cycle_periods: int = 0

    @property
    def first_time(self) -> float:
        """When the clock starts, after any pre-equilibration."""
        return float(self.starts[int(self.starts[0] == -math.inf)])
