"""Policies that do not look ahead."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.design.candidates.menu import Menu
from engine.design.candidates.plan import fill, ranked
from engine.design.policies.policy import Choice, Question
from engine.problem.menu import with_times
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


def at_random(experiments: Sequence[Experiment], menu: Menu, rng: np.random.Generator) -> list[Experiment]:
    budget, drawn = menu.budget(experiments), list[Experiment]()
    while len(drawn) < menu.situation.count and (allowed := budget.allowed(range(len(experiments)))):
        budget.add(move := int(rng.choice(allowed)))
        experiment = experiments[move]
        if count := experiment.choose_times:
            times = rng.choice(np.unique(experiment.series[0].times), count, replace=False)
            experiment = with_times(experiment, times)
        drawn.append(experiment)
    return drawn
