"""What is done to a model in one simulation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from engine.model.expr import ZERO, Expr, number, substitute, symbol

INPUT = "@input:"


def input_symbol(name: str) -> Expr:
    """Stands for one of a protocol's `inputs` in its formulas."""
    return symbol(INPUT + name)


@dataclass(frozen=True)
class Change:
    """`target` and the symbols of `value` mean what they mean in the model's own formulas.

    `written` is the formula as it was before the numbers that are set beside it were put in, if any were.
    """

    target: str
    kind: Literal["set", "scale", "add"]
    value: Expr
    written: Expr | None = field(default=None, compare=False)

    @property
    def is_plain(self) -> bool:
        """Whether it sets a number, or an input."""
        return self.kind == "set" and (self.value.is_number or self.value.name.startswith(INPUT))

    def applied(self, old: Expr, operand: Expr) -> Expr:
        """The target's new value, from its old one and from what `value` comes to."""
        if self.kind == "set":
            return operand
        return old * operand if self.kind == "scale" else old + operand


@dataclass(frozen=True)
class Step:
    """Changes made together: each value is computed from the state just before."""

    time: float
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class TimedStep:
    """A step that a plain number cannot place: its time is a formula, or it adds evenly `over` a time."""

    at: Expr
    changes: tuple[Change, ...]
    over: Expr = ZERO


@dataclass(frozen=True)
class Protocol:
    """`changes` hold from the very start, and initial assignments are evaluated after them.

    With `preequilibrate` the model first runs to its steady state, which is then the state at `start`.
    A reading at a step's time comes before the step, except at `start` or with `read_after_steps`.
    `inputs` are named numbers, such as a dose. Protocols that differ only in them share a kernel.
    With a `cycle`, what happens in so long after `start` is repeated until the state is periodic, as with
    doses at a steady state. Only the last repeat is read, and the run then goes on.
    """

    changes: tuple[Change, ...] = ()
    steps: tuple[Step, ...] = ()
    preequilibrate: bool = False
    start: float = 0.0
    read_after_steps: bool = False
    timed: tuple[TimedStep, ...] = ()
    inputs: tuple[tuple[str, float], ...] = ()
    cycle: float = 0.0

    @property
    def all_changes(self) -> tuple[Change, ...]:
        steps: tuple[Step | TimedStep, ...] = (*self.steps, *self.timed)
        return (*self.changes, *(change for step in steps for change in step.changes))

    @property
    def formulas(self) -> list[Expr]:
        timings = (formula for step in self.timed for formula in (step.at, step.over))
        return [*(change.value for change in self.all_changes), *timings]

    def placed(self, values: Mapping[Expr, Expr] | None = None) -> Protocol:
        """With the inputs and these values in the timings. What then needs no formula is a plain step."""
        if not self.timed:
            return self
        numbers = self._numbers() | dict(values or {})
        steps, timed = {step.time: step.changes for step in self.steps}, []
        for step in self.timed:
            at, over = substitute([step.at, step.over], numbers)
            if at.is_number and over is ZERO:
                steps[at.value] = steps.get(at.value, ()) + step.changes
            else:
                timed.append(TimedStep(at, step.changes, over))
        return replace(self, steps=tuple(Step(t, steps[t]) for t in sorted(steps)), timed=tuple(timed))

    def written_out(self) -> Protocol:
        """The same protocol with no inputs: their numbers stand in its formulas."""
        placed, numbers = self.placed(), self._numbers()

        def write(changes: tuple[Change, ...]) -> tuple[Change, ...]:
            return tuple(replace(c, value=substitute([c.value], numbers)[0]) for c in changes)

        return replace(
            placed,
            changes=write(placed.changes),
            steps=tuple(replace(step, changes=write(step.changes)) for step in placed.steps),
            timed=tuple(replace(step, changes=write(step.changes)) for step in placed.timed),
            inputs=(),
        )

    def _numbers(self) -> dict[Expr, Expr]:
        return {input_symbol(name): number(value) for name, value in self.inputs}
