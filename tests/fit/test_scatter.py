"""One generation of the scatter search, and the sets of points that it keeps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import spatial, stats

from engine.fit.optimise.objective import Objective
from engine.fit.optimise.scatter import Epoch, Strategy, Thread, _Search
from engine.fit.optimise.scored import Scored
from engine.model.expr import number
from engine.problem.observation import Noise
from engine.problem.problem import Unknown

PARENTS = np.array([[1.0], [2.0], [4.0], [8.0]])  # the best first


@pytest.fixture
def bred(curve_fit):
    posterior = curve_fit(
        lambda t, a: a, [Unknown("a", -20, 20, False)], Noise(absolute=number(1)), ([0], [0])
    )
    objective = Objective(posterior)
    reference = Scored(PARENTS, objective.cost(PARENTS))
    thread = Thread(Strategy(4, 1, 0, 1), reference, np.zeros(4), reference.best(0))

    def breed(seed):
        search = _Search(objective, Epoch(thread, (seed,), PARENTS[:0]))
        search.breed()
        return search

    return breed


def test_children_fill_boxes_that_lean_towards_the_better_parent_the_more_their_ranks_differ(bred):
    """Each is as wide as its parents are apart. Next in rank, it is centred. Farthest, it is to one side."""
    children = np.array([bred(seed).children.points.reshape(4, 3) for seed in range(200)])
    boxes = {(0, 0): (0.5, 1.5), (0, 1): (-1.25, 1.75), (0, 2): (-6, 1), (3, 0): (1, 8), (3, 2): (6, 10)}
    for (own, partner), (low, high) in boxes.items():
        assert stats.kstest(children[:, own, partner], stats.uniform(low, high - low).cdf).pvalue > 1e-3


def test_each_member_ends_at_least_as_good_as_itself_and_its_own_children(bred):
    for search in map(bred, range(20)):
        best = np.minimum(search.before.reference.costs, search.children.costs.reshape(4, 3).min(axis=1))
        assert (search.reference.costs <= best).all()
        assert search.reference.costs == pytest.approx(search.reference.points[:, 0] ** 2 / 2)


@given(st.integers(0, 1_000))
def test_distinct_points_are_apart_and_each_other_has_a_better_one_beside_it(seed):
    rng, scale = np.random.default_rng(seed), np.array([1, 50])
    points, costs = rng.uniform(0, 0.04, (30, 2)), np.append(rng.random(28), [np.inf, np.nan])
    kept = Scored(points * scale, costs).best_distinct(30, scale)
    near = spatial.distance.cdist(points[:28], kept.points / scale, "chebyshev") < 0.01
    assert spatial.distance.pdist(kept.points / scale, "chebyshev").min() >= 0.01
    assert (near & (kept.costs <= costs[:28, None])).any(axis=1).all()
    assert (np.diff(kept.costs) > 0).all() and kept.costs[-1] < 1
