"""What every criterion can do. It values sets of *moves*: the numbers of the experiments it was made for.

A *scenario* is a member of the version space that stands in for the truth (the paper's oracle).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from engine.arrays import Floats, Ints
from engine.design.criteria.aim import Aim
from engine.workers.executor import checkpoint

Change = Sequence[int]  # to the moves that are held: k buys move k, and ~k gives it back
# The rows of `errors` that follow the unknowns'. The last two are in nats, and have been gained, not left.
PRED_ROW, MODEL_ROW, INFORMATION_ON_ALL, INFORMATION_ON_TARGETS = range(-4, 0)
OTHER_ROWS = 4
_BATCH_NUMBERS = 2**20


@dataclass(frozen=True, eq=False)
class Quantities:
    """The unknowns of all rivals, one rival after another. `weights` sum their variances into D_param."""

    names: list[str]
    rivals: Ints
    weights: Floats


class Criterion(Protocol):
    """A criterion gives `errors`, and inherits the rest."""

    aim: Aim
    quantities: Quantities
    scenario_count: int

    def errors(self, changes: Sequence[Change], held: Change = (), scenarios: Ints | None = None) -> Floats:
        """[change, row, scenario]: the posterior variance of each unknown on its searched scale (log10, for
        most), which is 0 in another rival's scenarios; then the four other rows."""

    def losses(self, changes: Sequence[Change], held: Change = (), scenarios: Ints | None = None) -> Floats:
        """[kind of loss, change, scenario], in the order of `aim`."""
        step = max(1, _BATCH_NUMBERS // (self.scenario_count * (len(self.quantities.names) + OTHER_ROWS)))
        parts = []
        for start in range(0, max(len(changes), 1), step):
            checkpoint()
            parts.append(
                losses_of(
                    self.errors(changes[start : start + step], held, scenarios), self.quantities.weights
                )
            )
        return np.concatenate(parts, axis=1)

    @cached_property
    def losses_now(self) -> Floats:
        """[kind of loss, 1, scenario]"""
        return self.losses([()])

    def rewards(self, changes: Sequence[Change], held: Change = ()) -> Floats:
        """For the errors to expect. The mean comes first, since a mean of logarithms would reward gambles."""
        return self.aim.value(self.losses(changes, held).mean(axis=2), self.losses_now.mean(axis=2))


def losses_of(errors: Floats, weights: Floats) -> Floats:
    param = np.einsum("u,cun->cn", weights, errors[:, : len(weights)])
    return np.array([param, errors[:, PRED_ROW], errors[:, MODEL_ROW], -errors[:, INFORMATION_ON_TARGETS]])
