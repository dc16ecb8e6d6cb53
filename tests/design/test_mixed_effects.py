"""A cohort's information, against that of one multivariate normal with all its readings written out."""

import numpy as np
import pytest
from scipy import linalg

from engine.design.criteria.aim import Aim
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.valuation import Valuation
from engine.design.population.mixed_effects import precision_of_members
from engine.workers.executor import InProcess

TIMES = np.array([0.0, 1, 3])
NEAR = "{{ median = {}, log10_sd = 0.1 }}".format


@pytest.fixture
def linear_of(campaign_from, rival_of):
    """The linearisation, and the curves of the one assay, which reads log a + time · log b."""

    def linear(a, b, assay):
        campaign = campaign_from(
            "x' = -x; x = 1",
            f"""budget = 1
            noise.absolute = "error"
            parameters.a = {{ median = 2, log10_sd = 0.1, {a} }}
            parameters.b = {{ median = 3, log10_sd = 0.1, {b} }}
            parameters.error = {NEAR(0.5)}
            observables.y = "ln(a) + time * ln(b)"
            assays.read = {{ price = 1, observe = ["y"], times = {TIMES.tolist()}, {assay} }}""",
        )
        [found] = Valuation([rival_of(campaign, count=64)], Aim(), (0,), InProcess()).linearisations(GROUP)
        return found, campaign.problem.experiments["wild_type/read"].series

    return linear


def normal_information(linear, member, times):
    """Slepian and Bangs's formula for readings that share their deviations, with slopes by differences."""
    logs = np.array([unknown.log for unknown in linear.unknowns])
    names = [unknown.name for unknown in linear.unknowns]
    values = member[[linear.posterior.names.index(name) for name in names]]

    def moments(step):
        at = dict(zip(names, np.where(logs, values * 10**step, values + step), strict=True))
        between = at["sd_a"] ** 2 + at.get("sd_b", 0.2) ** 2 * np.outer(times, times)
        return np.log(at["a"]) + times * np.log(at["b"]), between + at["error"] ** 2 * np.eye(len(times))

    inverse, steps = np.linalg.inv(moments(0)[1]), 1e-6 * np.eye(len(names))
    means, covariances = (np.array([moments(s)[k] - moments(-s)[k] for s in steps]) / 2e-6 for k in (0, 1))
    return means @ inverse @ means.T + np.einsum("aij,bji->ab", *[inverse @ covariances] * 2) / 2


@pytest.mark.parametrize("spread", ["0.2", NEAR(0.2), "{ bounds = [0, 1] }"])
@pytest.mark.parametrize("replicates", [1, 3])
def test_a_cohort_tells_what_its_subjects_multivariate_normals_do(linear_of, spread, replicates):
    """A spread may be known, or searched on a log or a linear scale."""
    subject = 'between = "subject", sd = '
    linear, curves = linear_of(subject + NEAR(0.4), subject + spread, "subjects = 5")
    rows = linear.rows(curves)[curves[0]] * replicates**0.5
    for member, found in zip(linear.members, linear.information([rows], curves, replicates), strict=True):
        exact = 5 * normal_information(linear, member, np.repeat(TIMES, replicates))
        assert found == pytest.approx(exact, rel=1e-5, abs=1e-5)


def test_one_result_tells_of_the_spread_between_results_as_one_draw_does(linear_of):
    """What the noise's level loses to the result's deviations is left out, so its row is not compared."""
    result = 'between = "result", sd = '
    linear, curves = linear_of(result + NEAR(0.4), result + NEAR(0.2), "replicates = 2")
    kept = np.ix_(*[[unknown.name != "error" for unknown in linear.unknowns]] * 2)
    found = linear.information([linear.rows(curves)[curves[0]]], curves)
    for member, own in zip(linear.members, found, strict=True):
        exact = normal_information(linear, member, np.repeat(TIMES, 2))
        assert own[kept] == pytest.approx(exact[kept], rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("level", ["subject", "result"])
def test_a_reading_that_no_deviation_moves_tells_nothing_of_a_spread_however_small(linear_of, level):
    linear, curves = linear_of(*[f'between = "{level}", sd = {{ bounds = [0, 0.001] }}'] * 2, "repeat = 1")
    rows = linear.rows(curves)[curves[0]]
    assert linear.information([0 * rows], curves) == pytest.approx(0, abs=1e-9)


def test_the_precision_of_members_is_that_of_the_normal_they_come_from(campaign_from, rival_of):
    """Half of the gain's variance is shared by all results."""
    campaign = campaign_from(
        "x' = -x; x = 1",
        f"""budget = 1
        noise.absolute = 1
        parameters.a = {NEAR(1)}
        parameters.b = {NEAR(1)}
        parameters.gain = {{ median = 1, log10_sd = 0.2, per = "result" }}
        observables.y = "gain * (a + b * time)"
        assays.read = {{ price = 1, observe = ["y"], times = [1] }}""",
    )
    space, covariance = rival_of(campaign).posterior.space, np.array([[4, -1], [-1, 1]]) / 400
    members = space.vectors(np.random.default_rng(0).multivariate_normal([0, 0], covariance, 20_000))
    exact = linalg.block_diag(np.linalg.inv(covariance), 2 / 0.2**2)
    assert precision_of_members(space, members, 2) == pytest.approx(exact, rel=0.05)
    assert 1 < np.linalg.cond(precision_of_members(space, members[:2], 2)[:2, :2]) < 1e3  # two lie on a line
