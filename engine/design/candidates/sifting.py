"""Two sieves by the linear value. Each task makes its own table and uses it, so only rankings travel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.design import effort
from engine.design.candidates.budget import StockedQuote, per_credit
from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.plan import MOST_PLANNED, DesignSpace, by_turns, fill, ranked
from engine.design.candidates.triage import with_variety
from engine.design.criteria.blocks import Blocks, in_tasks, split_into_blocks
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.linear import InformationTable, LinearCriterion
from engine.design.criteria.linearisation import Linearisation, Lineariser
from engine.design.criteria.valuation import Valuation
from engine.design.tasks import share_out
from engine.problem.problem import Experiment
from engine.workers.executor import Executor, InProcess

_CHEAPEST = 32  # experiments, whose plan stands for what any plan would tell
_BEST_NOW = 6

Shopping = tuple[Sequence[StockedQuote], float, int]  # as in a DesignSpace: offers, money and most


def long_list(
    valuation: Valuation, menu: OpenMenu, experiments: Sequence[Experiment], count: int
) -> list[int]:
    """A plan of cheap experiments; then by turns the best buys now, and the best once that plan is bought.

    Alone, the many ways to read the most telling thing would fill the list. After the plan they are worth
    little, and what it left open comes first. A few members judge, and each task has a part of the menu.
    """
    budget, left = menu.budget(experiments), menu.situation.left
    prices = np.array([budget.price(move) for move in range(len(experiments))])
    cheap, planned, gains = _cheapest(prices), list[int](), np.zeros((2, len(experiments)))
    for rival, linear in enumerate(valuation.linearisations(GROUP)):
        own = [valuation.bound(experiment, rival) for experiment in experiments]
        cheap_blocks = split_into_blocks(linear, [own[move] for move in cheap])
        table = InformationTable.of_blocks(linear, cheap_blocks, valuation.executor)
        plan = fill(DesignSpace(LinearCriterion.of_one_rival(table), [budget.offers[m] for m in cheap], left))
        planned += [cheap[move] for move in plan]
        blocks = split_into_blocks(linear, own)
        moves, tasks = zip(*_parts_of_menu(linear, blocks), strict=True)
        found = share_out(valuation.executor, _gains_now_and_later, (linear, table.precision(plan)), tasks)
        gains[:, np.concatenate(moves)] += np.hstack(found)
    rankings = []
    for worths in per_credit(gains, prices, left).tolist():
        pairs = zip(blocks.parts, worths, strict=True)
        rankings.append(with_variety([dict.fromkeys(own, worth / len(own)) for own, worth in pairs], count))
    wanted = [*list(dict.fromkeys(planned))[: count // 3], *by_turns(rankings)]
    return sorted(list(dict.fromkeys(wanted))[:count])


def _cheapest(prices: Floats) -> list[int]:
    """Those of one price are taken from all over the menu, since neighbours are often alike."""
    shuffled = np.random.default_rng(0).permutation(len(prices))
    return sorted(shuffled[ranked(-prices[shuffled])[:_CHEAPEST]].tolist())


def _parts_of_menu(linear: Linearisation, blocks: Blocks) -> Iterator[tuple[list[int], Blocks]]:
    """Some moves, and their blocks. A move goes with its first block."""
    tasks = in_tasks(linear, blocks.blocks)
    task_of = np.repeat(np.arange(len(tasks)), list(map(len, tasks)))[[parts[0] for parts in blocks.parts]]
    for task in np.unique(task_of):
        moves = np.flatnonzero(task_of == task).tolist()
        places = {part: k for k, part in enumerate(sorted({p for m in moves for p in blocks.parts[m]}))}
        parts = [tuple(places[part] for part in blocks.parts[move]) for move in moves]
        yield moves, Blocks([blocks.blocks[part] for part in places], parts)


def _gains_now_and_later(linear: Linearisation, later: Floats, blocks: Blocks) -> Floats:
    table = InformationTable.of_blocks(linear, blocks, InProcess())
    singles = [(move,) for move in range(len(blocks.parts))]
    return np.array(
        [LinearCriterion.of_one_rival(each).rewards(singles) for each in (table, replace(table, base=later))]
    )


def short_list(
    valuation: Valuation, menu: OpenMenu, experiments: Sequence[Experiment], count: int
) -> list[int]:
    """Each group of members makes its own greedy plan. First come the batch and the best buys now, then
    what the plans agree to be most useful, then the best buys half-way through them and after them."""
    batch, rivals = menu.situation.count, range(len(valuation.rivals))
    shopping = list(map(menu.offer, experiments)), menu.situation.left, max(MOST_PLANNED, batch)
    benches = [(valuation.lineariser(k), [valuation.bound(e, k) for e in experiments]) for k in rivals]
    tasks = [
        (rival, members[first : first + GROUP])
        for rival, members in enumerate(valuation.members(effort.linear_members(valuation.size)))
        for first in range(0, len(members), GROUP)
    ]
    if len(tasks) > 1:
        found = valuation.executor.map(_plan_of_group, (benches, shopping), tasks)
    else:  # so many unknowns afford one group, and the workers share the making of its table instead
        found = [_plan_of_group(benches, shopping, tasks[0], valuation.executor)]
    plans, worths = zip(*found, strict=True)
    *stages, usefulness = np.mean(worths, axis=0)
    best_buys, planned = by_turns(list(map(ranked, stages))), {move for plan in plans for move in plan}
    wanted = [
        *max(plans, key=len)[:batch],
        *best_buys[:_BEST_NOW],
        *(move for move in ranked(usefulness) if move in planned),
        *best_buys,
    ]
    return sorted(list(dict.fromkeys(wanted))[:count])


def _plan_of_group(
    benches: Sequence[tuple[Lineariser, Sequence[Experiment]]],
    shopping: Shopping,
    task: tuple[int, Floats],
    executor: Executor | None = None,
) -> tuple[list[int], Floats]:
    """With each move's gain per credit at the plan's start, half-way and at its end; and its usefulness,
    which for a move in the plan is what would be lost without it."""
    rival, members = task
    lineariser, experiments = benches[rival]
    table = InformationTable.of(lineariser.around(members), experiments, executor or InProcess())
    space = DesignSpace(LinearCriterion.of_one_rival(table), *shopping)
    plan = fill(space)
    worths = [space.worth(space.moves, stage) for stage in (plan[:0], plan[: len(plan) // 2], plan)]
    usefulness, distinct = worths[-1].copy(), list(dict.fromkeys(plan))
    usefulness[distinct] = space.usefulness(distinct, plan)
    return plan, np.array([*worths, usefulness])
