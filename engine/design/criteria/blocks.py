"""Tables of information matrices. Curves that are always bought together share one matrix, called a block."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.design.criteria.cholesky import GROUP, pack
from engine.design.criteria.linearisation import Linearisation
from engine.design.tasks import share_out
from engine.kernel.build import aligned_zeros
from engine.problem.observation import Series
from engine.problem.problem import Experiment
from engine.workers.executor import Executor

Block = tuple[Series, ...]
_TASK_NUMBERS = 2**20


@dataclass(frozen=True, eq=False)
class Blocks:
    """Experiment k is made of the blocks `parts[k]`. Blocks under one protocol are next to each other."""

    blocks: list[Block]
    parts: list[tuple[int, ...]]


def one_block_each(experiments: Sequence[Experiment]) -> Blocks:
    order = sorted(range(len(experiments)), key=lambda k: experiments[k].series[0].perturbation)
    return Blocks([experiments[k].series for k in order], [(place,) for place in np.argsort(order).tolist()])


def split_into_blocks(linear: Linearisation, experiments: Sequence[Experiment]) -> Blocks:
    users: dict[Series, list[int]] = defaultdict(list)
    whole: list[tuple[Block, tuple[int, ...]]] = []
    fresh = [unknown.name for unknown in linear.posterior.space.of_problem if unknown.per_result]
    for index, experiment in enumerate(experiments):
        # Curves that share a per-result unknown tell more together than apart.
        if experiment.subjects > 1 or any(
            linear.posterior.forward.depends_on(name, experiment.series) for name in fresh
        ):
            whole.append((experiment.series, (index,)))
        else:
            for series in experiment.series:
                users[series].append(index)
    together: dict[tuple[int, ...], list[Series]] = defaultdict(list)
    for series, indices in users.items():
        together[tuple(indices)].append(series)
    found = [*whole, *((tuple(curves), indices) for indices, curves in together.items())]
    found.sort(key=lambda each: each[0][0].perturbation)
    parts: list[list[int]] = [[] for _ in experiments]
    for number, (_, holders) in enumerate(found):
        for index in holders:
            parts[index].append(number)
    return Blocks([block for block, _ in found], list(map(tuple, parts)))


def matrix_numbers(linear: Linearisation) -> int:
    return len(linear.members) * linear.size * (linear.size + 1) // 2


def information_table(linear: Linearisation, blocks: Sequence[Block], executor: Executor) -> Floats:
    """A packed matrix for each block and member."""
    parts = share_out(executor, _tabulate, (linear,), in_tasks(linear, blocks))
    return parts[0] if len(parts) == 1 else np.concatenate(parts, out=empty_table(linear, len(blocks)))


def total_information(linear: Linearisation, blocks: Sequence[Block]) -> Floats:
    total = np.zeros_like(linear.precision)
    for task in in_tasks(linear, blocks):
        total += sum(_matrices(linear, task))
    return total


def _matrices(linear: Linearisation, blocks: Sequence[Block]) -> Iterator[Floats]:
    rows = linear.rows(list({series: None for block in blocks for series in block}))
    return (linear.information([rows[series] for series in block], block) for block in blocks)


def in_tasks(linear: Linearisation, blocks: Sequence[Block]) -> list[list[Block]]:
    """Each holds whole perturbations where it can, since each is one solve."""
    tasks: list[list[Block]] = [[]]
    numbers = 0
    for block in blocks:
        same = bool(tasks[-1]) and tasks[-1][-1][0].perturbation == block[0].perturbation
        if numbers > _TASK_NUMBERS * (8 if same else 0.5):
            tasks.append([])
            numbers = 0
        tasks[-1].append(block)
        readings = sum(len(series.times) for series in block)
        numbers += matrix_numbers(linear) + readings * len(linear.members) * linear.size
    return tasks


def empty_table(linear: Linearisation, count: int) -> Floats:
    entries = linear.size * (linear.size + 1) // 2
    return aligned_zeros(count * matrix_numbers(linear)).reshape(
        count, len(linear.members) // GROUP, entries, GROUP
    )


def _tabulate(linear: Linearisation, blocks: Sequence[Block]) -> Floats:
    table = empty_table(linear, len(blocks))
    for matrices, out in zip(_matrices(linear, blocks), table, strict=True):
        pack(matrices, out)
    return table
