"""The coordinates in which spread × deviation takes the place of a result's deviation."""

import numpy as np
import pytest
from scipy import optimize, stats

from engine.fit.hierarchy.centring import CentredMap, Centring
from engine.fit.posterior import Posterior
from engine.fit.transport.triangular import TriangularMap

CAMPAIGN = """data = [{ file = "d.csv" }, { file = "e.csv" }]
noise.absolute = 0.1
observables.y = "gain * x"
parameters = { x.bounds = [0.1, 10], gain = { value = 1, between = "result", sd.bounds = [0.001, 10] } }
"""


@pytest.fixture
def space(campaign_from):
    problem = campaign_from("x' = 0; x = 1", CAMPAIGN, d="time,y\n1,5\n", e="time,y\n1,6\n").problem
    space = Posterior(problem, problem.data).space
    assert space.names == ["x", "sd_gain", "deviation_gain[d.csv]", "deviation_gain[e.csv]"]
    return space


def test_points_with_the_same_gains_have_the_same_centred_deviations(space):
    points = np.array([[0.3, -1, 2, -1], [0.3, 0, 0.2, -0.1]])
    centred = Centring(space).centred(points)
    assert centred == pytest.approx(np.array([[0.3, -1, 2, -1], [0.3, 0, 2, -1]]))
    assert Centring(space).points(centred) == pytest.approx(points)


def test_a_centred_map_has_the_density_of_its_jacobian(space):
    far, latents = np.full(4, np.inf), np.random.default_rng(0).normal(size=(5, 4))
    shape = CentredMap(TriangularMap.gaussian(np.zeros(4), 9 * np.eye(4) + 1, -far, far), Centring(space))
    points, log_densities = shape.from_latent(latents)
    jacobians = [optimize.approx_fprime(z, lambda z: shape.from_latent(z[None])[0][0]) for z in latents]
    expected = stats.norm.logpdf(latents).sum(axis=1) - np.linalg.slogdet(jacobians)[1]
    assert log_densities == pytest.approx(expected, abs=1e-5)
    back, log_densities = shape.to_latent(points)
    assert (back, log_densities) == (pytest.approx(latents), pytest.approx(expected, abs=1e-5))
