"""The linear value of sets of experiments: quick and smooth, but blind to all but slopes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.design.criteria.blocks import (
    Blocks,
    empty_table,
    information_table,
    one_block_each,
    split_into_blocks,
)
from engine.design.criteria.cholesky import pack
from engine.design.criteria.criterion import OTHER_ROWS, Change, Criterion, Quantities
from engine.design.criteria.linearisation import Linearisation
from engine.problem.problem import Experiment
from engine.workers.executor import Executor

_SHORT_LIST = 48  # a list this short affords one matrix for each move, which is read faster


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
        is_short = len(experiments) <= _SHORT_LIST
        blocks = one_block_each(experiments) if is_short else split_into_blocks(linear, experiments)
        return cls.of_blocks(linear, blocks, executor)

    @classmethod
    def of_blocks(cls, linear: Linearisation, blocks: Blocks, executor: Executor) -> "InformationTable":
        matrices = information_table(linear, blocks.blocks, executor)
        return cls(linear, pack(linear.precision), matrices, blocks.parts)

    def precision(self, held: Change) -> Floats:
        """Packed, once these moves are bought."""
        base = empty_table(self.linear, 1)[0]
        base += self.base
        for part, count in Counter(self._parts_of(held)).items():
            base += self.matrices[part] if count == 1 else count * self.matrices[part]
        return base

    def errors(self, changes: Sequence[Change], held: Change) -> Floats:
        return self.linear.errors(self.precision(held), self.matrices, list(map(self._parts_of, changes)))

    def _parts_of(self, change: Change) -> list[int]:
        return [p if move >= 0 else ~p for move in change for p in self.parts[move if move >= 0 else ~move]]


class LinearCriterion(Criterion):
    """There is a table for each rival, whose members are its scenarios. It sees no doubt between models."""

    def __init__(self, tables: Sequence[InformationTable], quantities: Quantities) -> None:
        self.aim, self.quantities, self._tables = tables[0].linear.aim, quantities, tables
        self.scenario_count = sum(len(table.linear.members) for table in tables)

    @classmethod
    def of_one_rival(cls, table: InformationTable) -> "LinearCriterion":
        names = [unknown.name for unknown in table.linear.unknowns]
        return cls([table], Quantities(names, np.zeros(len(names), np.int64), table.linear.target_weights))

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
