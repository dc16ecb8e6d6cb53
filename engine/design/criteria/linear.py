"""The linear value of sets of experiments: quick and smooth, but blind to all but slopes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.design.criteria.blocks import empty_table, information_table, split_into_blocks
from engine.design.criteria.cholesky import pack
from engine.design.criteria.criterion import OTHER_ROWS, Change, Criterion, Quantities
from engine.design.criteria.linearisation import Linearisation
from engine.problem.problem import Experiment
from engine.workers.executor import Executor

_MERGED_MOVES = 128  # a list this short affords one matrix for each move, which is read faster


@dataclass(frozen=True, eq=False)
class InformationTable:
    """Move k adds the `matrices` numbered `parts[k]` to the precision `base`. All are packed."""

    linear: Linearisation
    base: Floats
    matrices: Floats
    parts: Sequence[tuple[int, ...]]

    @classmethod
    def of(
        cls, linear: Linearisation, experiments: Sequence[Experiment], executor: Executor
    ) -> "InformationTable":
        blocks = split_into_blocks(linear, experiments)
        matrices, base = information_table(linear, blocks.blocks, executor), pack(linear.precision)
        if len(experiments) > _MERGED_MOVES:
            return cls(linear, base, matrices, blocks.parts)
        merged = empty_table(linear, len(experiments))
        for matrix, parts in zip(merged, blocks.parts, strict=True):
            for part in parts:
                matrix += matrices[part]
        return cls(linear, base, merged, [(move,) for move in range(len(merged))])

    def errors(self, changes: Sequence[Change], held: Change) -> Floats:
        base = empty_table(self.linear, 1)[0]
        base += self.base
        for part, count in Counter(self._parts_of(held)).items():
            base += self.matrices[part] if count == 1 else count * self.matrices[part]
        return self.linear.errors(base, self.matrices, list(map(self._parts_of, changes)))

    def _parts_of(self, change: Change) -> list[int]:
        return [p if move >= 0 else ~p for move in change for p in self.parts[move if move >= 0 else ~move]]


class LinearCriterion(Criterion):
    """There is a table for each rival, whose members are its scenarios. It sees no doubt between models."""

    def __init__(self, tables: Sequence[InformationTable], quantities: Quantities) -> None:
        self.aim, self.quantities, self._tables = tables[0].linear.aim, quantities, tables
        self.scenario_count = sum(len(table.linear.members) for table in tables)

    def errors(self, changes: Sequence[Change], held: Change = (), scenarios: Ints | None = None) -> Floats:
        found = self._joined([table.errors(changes, held) for table in self._tables])
        return found if scenarios is None else found[..., scenarios]

    @property
    def fitted_errors(self) -> Floats:
        """[row, scenario], before any pending order."""
        return self._joined([table.linear.fitted[None] for table in self._tables])[0]

    def rewards(self, changes: Sequence[Change], held: Change = ()) -> Floats:
        """The mean of each member's own reward: among a few, one wild slope would rule a mean of errors."""
        return self.aim.value(self.losses(changes, held), self.losses_now).mean(axis=1)

    def _joined(self, parts: Sequence[Floats]) -> Floats:
        if len(parts) == 1:
            return parts[0]
        joined = np.zeros((len(parts[0]), len(self.quantities.names) + OTHER_ROWS, self.scenario_count))
        start = 0
        for rival, part in enumerate(parts):
            rows = np.append(self.quantities.rivals == rival, [True] * OTHER_ROWS)
            joined[:, rows, start : (start := start + part.shape[2])] = part
        return joined
