"""What is done to a model in one simulation."""

from dataclasses import dataclass
from typing import Literal

from engine.model.expr import Expr


@dataclass(frozen=True)
class Change:
    """`target` and the symbols of `value` mean what they mean in the model's own formulas."""

    target: str
    kind: Literal["set", "scale", "add"]
    value: Expr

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
class Protocol:
    """`changes` hold from the very start, and initial assignments are evaluated after them.

    With `preequilibrate` the model first runs to its steady state, which is then the state at `start`.
    A reading at a step's time comes before the step, except at `start` or with `read_after_steps`.
    """

    changes: tuple[Change, ...] = ()
    steps: tuple[Step, ...] = ()
    preequilibrate: bool = False
    start: float = 0.0
    read_after_steps: bool = False

    @property
    def all_changes(self) -> tuple[Change, ...]:
        return (*self.changes, *(change for step in self.steps for change in step.changes))
