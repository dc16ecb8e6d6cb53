"""The work that a fit gets when there is one before it."""

from dataclasses import replace

import numpy as np
import pytest

from engine.fit.effort import Cost, Effort, resumed_goal, sampling_goal
from engine.fit.learner import learn
from engine.fit.sampler import second_try
from engine.model.expr import apply, number
from engine.problem.observation import Noise
from engine.problem.problem import Unknown
from engine.record.settings import Settings
from engine.solve.runs import Accuracy
from engine.workers.executor import InProcess, Work


@pytest.fixture
def fit(curve_fit):
    """Four unknowns, each of which is read once."""

    def curve(t, *unknowns):
        return sum(each * apply("exp", -50 * (t - k) ** 2) for k, each in enumerate(unknowns))

    unknowns = [Unknown(name, -3, 3, False) for name in "abcd"]
    posterior = curve_fit(curve, unknowns, Noise(absolute=number(0.05)), (range(4), np.ones(4)))
    return lambda previous: learn(posterior, previous, Settings(version_space=400), (0,), Work(InProcess()))


@pytest.fixture
def goals(monkeypatch):
    """Of each sample that is taken."""
    seen, sample = [], second_try.sample

    def watched(posterior, cost, goal, *rest):
        seen.append(goal)
        return sample(posterior, cost, goal, *rest)

    monkeypatch.setattr(second_try, "sample", watched)
    return seen


def test_a_later_fit_that_starts_afresh_with_a_finer_solver_is_as_careful_as_a_first(fit, goals, monkeypatch):
    first, finer = fit(None), Accuracy(1e-7, 1e-12)
    monkeypatch.setattr(second_try, "vouched_accuracy", lambda *_: finer)
    later = fit(first)
    assert [(goal.fewest_steps, goal.with_islands) for goal in goals] == [
        (240, True),
        (0, False),
        (240, True),
    ]
    assert later.accuracy == finer
    assert later.members.std(axis=0) == pytest.approx(0.05, rel=0.15)


def test_working_on_takes_at_most_twice_as_long_even_with_overtime(fit, goals):
    first = fit(None)
    for seconds in (1e-3, 1_200.0):
        fit(replace(first, lineage=replace(first.lineage, seconds=seconds)))
    _, usual, long = goals
    assert usual.overtime == 2
    assert (long.seconds, long.overtime) == (2_400, 1)


def test_working_on_with_many_unknowns_waits_for_stragglers_as_a_first_fit_does():
    cost = Cost(evaluation=1e-4, linearisation=4e-3, unknowns=80)
    first, resumed = sampling_goal(cost, 5_000, Effort()), resumed_goal(cost, 5_000, Effort(), 1_200.0)
    assert (resumed.spare_seconds, resumed.plenty) == (first.spare_seconds, first.plenty) == (600, 800)
    assert resumed_goal(cost, 5_000, Effort(), 100.0).spare_seconds == 100
