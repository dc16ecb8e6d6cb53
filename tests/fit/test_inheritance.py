"""Tempering may start from earlier members only if they are draws from the posterior of the earlier data."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from engine.fit.belief import Belief
from engine.fit.inheritance import inherited_members, lineage_of
from engine.model.expr import number
from engine.problem.observation import Noise
from engine.problem.problem import Unknown

FIRST, SECOND = ([1, 2], [2.1, 3.9]), ([3], [6.2])
MEMBERS = np.linspace(1.9, 2.1, 40)[:, None]


@pytest.fixture
def inherit(curve_fit):
    """What a fit of these readings takes over from one of the first alone."""

    def fit(*readings, formula=lambda t, a: a * t, bounds=(0.1, 10)):
        return curve_fit(formula, [Unknown("a", *bounds, True)], Noise(absolute=number(0.2)), *readings)

    before = fit(FIRST)
    lineage = lineage_of(before, MEMBERS, np.arange(40) % 2, 1.0)
    belief = replace(Belief.of_members(["a"], MEMBERS, before.accuracy), lineage=lineage, log_evidence=-3.0)
    return lambda *readings, **changes: inherited_members(
        fit(*readings, **changes), belief, np.random.default_rng(0)
    )


def test_further_data_start_from_the_members_chain_by_chain_with_their_evidence(inherit):
    earlier = inherit(FIRST, SECOND)
    start = earlier.start
    assert (earlier.same, earlier.narrowed, start.reference, start.log_evidence) == (False, True, (0,), -3)
    assert 10**start.points == pytest.approx(np.vstack([MEMBERS[::2], MEMBERS[1::2]]))
    assert inherit(FIRST).same


def test_a_corrected_reading_another_model_or_a_wider_prior_is_no_such_start(inherit):
    for earlier in (
        inherit(([1, 2], [2.1, 3.91])),
        inherit(([1, 2.2], [2.1, 3.9])),
        inherit(FIRST, formula=lambda t, a: a * t + 0.3),
        inherit(FIRST, bounds=(0.01, 100)),
    ):
        assert earlier.start is None and not earlier.same


def test_values_that_the_prior_no_longer_allows_are_drawn_from_it(inherit):
    points = inherit(FIRST, bounds=(10, 1000)).points
    assert stats.kstest(points[:, 0], stats.uniform(1, 2).cdf).pvalue > 0.01
