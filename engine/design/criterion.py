"""The reward of any set of experiments, from their information matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.design.cholesky import GROUP, variances
from engine.design.rewards import REWARDS
from engine.kernel.build import aligned_zeros
from engine.workers.executor import checkpoint

Change = Sequence[int]  # k buys move k, and ~k gives it back
_BATCH_NUMBERS = 2**24


@dataclass(frozen=True, eq=False)
class Aim:
    """What is to be made small. Oracles are in lanes, as `cholesky.in_lanes` puts them.

    The share of D_pred that is left counts to the power `emphasis`.
    """

    oracle_weights: Floats
    target_weights: Floats
    predictions: Floats
    reward: str
    emphasis: float = 1.0


@dataclass(frozen=True, eq=False)
class Criterion:
    """Move k adds the matrices `parts[k]` of the table to the precision `base`."""

    aim: Aim
    base: Floats
    table: Floats
    parts: Sequence[tuple[int, ...]]
    origin: Criterion | None = None  # rewards are for the errors removed since then

    def merged(self) -> Criterion:
        """With one matrix for each move, which a short list can afford and the search reads faster."""
        table = aligned_zeros(len(self.parts) * self.base.size).reshape(len(self.parts), *self.base.shape)
        for matrix, parts in zip(table, self.parts, strict=True):
            for part in parts:
                matrix += self.table[part]
        return replace(self, table=table, parts=[(move,) for move in range(len(table))])

    def after(self, change: Change) -> Criterion:
        base = aligned_zeros(self.base.size).reshape(self.base.shape)
        base += self.base
        for part in self._parts_of(change):
            base += self.table[part] if part >= 0 else -self.table[~part]
        return replace(self, base=base, origin=self.origin or self)

    def rewards(self, changes: Sequence[Change]) -> Floats:
        step = max(1, _BATCH_NUMBERS // self.base.size)
        rewards = [np.empty(0)]
        for start in range(0, len(changes), step):
            checkpoint()
            param, pred = self.shares(changes[start : start + step])
            each = REWARDS[self.aim.reward](param, pred**self.aim.emphasis)
            # Not a matrix product, whose last bit depends on the other changes in the batch.
            rewards.append((each * self.aim.oracle_weights).sum(axis=1))
        return np.concatenate(rewards)

    def shares(self, changes: Sequence[Change]) -> tuple[Floats, Floats]:
        """Of D_param and D_pred left, by change and oracle. If only one is at stake, it is both."""
        before = (self.origin or self)._errors_now
        with np.errstate(all="ignore"):
            shares = np.fmin(self._errors(changes) / before, 1.0)  # an oracle that overflows learns nothing
        if before.all():
            return shares[0], shares[1]
        either = np.where(before[0] > 0, shares[0], np.where(before[1] > 0, shares[1], 1.0))
        return either, np.where(before[1] > 0, shares[1], either)

    def variances(self, changes: Sequence[Change]) -> Floats:
        """[change, unknown, oracle], and after the unknowns the expected D_pred."""
        size = len(self.aim.target_weights)
        found = variances(
            self.base, self.table, self.aim.predictions, size, list(map(self._parts_of, changes))
        )
        return found.transpose(0, 2, 1, 3).reshape(len(changes), size + 1, len(self.base) * GROUP)

    def _errors(self, changes: Sequence[Change]) -> Floats:
        found = self.variances(changes)
        return np.array([self.aim.target_weights @ found[:, :-1], found[:, -1]])

    @cached_property
    def _errors_now(self) -> Floats:
        return self._errors([()])

    def _parts_of(self, change: Change) -> list[int]:
        return [p if move >= 0 else ~p for move in change for p in self.parts[move if move >= 0 else ~move]]
