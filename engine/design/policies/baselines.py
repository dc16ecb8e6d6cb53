"""Policies that do not look ahead."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.plan import fill, ranked
from engine.design.policies.policy import Choice, Question
from engine.design.tuning.orderable import Orderable
from engine.problem.problem import Experiment


def greedy(question: Question) -> Choice:
    """The best gain per credit, by the same criterion as the tree's."""
    candidates = question.candidates
    space = replace(candidates.space, most=question.count + 2)
    plan = fill(replace(space, criterion=candidates.simulated.matched), fill(space))
    return Choice(plan or candidates.plan, ranked(space.worth(space.moves)))


def as_drawn(question: Question) -> Choice:
    """The random policy, whose candidates are those of `at_random`."""
    return Choice(question.candidates.space.moves, [])


def at_random(
    experiments: Sequence[Experiment], menu: OpenMenu, orderable: Orderable, rng: np.random.Generator
) -> list[Experiment]:
    safe, drawn = orderable.safe(experiments), list[Experiment]()
    budget, moves = menu.budget(safe), list(range(len(safe)))
    while len(drawn) < menu.situation.count and (allowed := budget.allowed(moves)):
        move = int(rng.choice(allowed))
        least, setups = budget.offers[move].price, budget.price(move) - budget.offers[move].price
        if experiment := orderable.at_random(safe[move], budget.left - setups, rng):
            budget.add(move)
            budget.left -= menu.offer(experiment).price - least
            drawn.append(experiment)
        else:
            moves.remove(move)
    return drawn
