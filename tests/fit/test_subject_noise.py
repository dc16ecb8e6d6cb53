"""Slips and misfits among subjects whose own values are known."""

from dataclasses import replace

import numpy as np
import pytest

from engine.fit.hierarchy.climb import Mode
from engine.fit.hierarchy.moves import SubjectChains
from engine.fit.hierarchy.noise import judged
from engine.fit.hierarchy.subjects import Subjects
from engine.problem.campaign import load_campaign
from engine.solve.runs import Accuracy


def judged_at(problem, level, allowances=None):
    subjects = Subjects(problem, problem.data, Accuracy()).changed(allowances=allowances)
    point, own = subjects.space.prior.centre, np.full((1, 1, len(subjects.names)), np.log(level))
    mode = Mode(point, None, SubjectChains(point[None], own, None), None, point)
    return judged(subjects, mode, problem.real_noise)


@pytest.fixture
def study(cohort):
    """All subjects are within about 0.1% of the level."""

    def build(noise, level, readings):
        campaign = f"""noise = {{ {noise} }}
        observables.y = "a"
        parameters = {{ a = {{ value = {level}, between = "subject", sd = 0.001 }}, b.bounds = [1, 2] }}"""
        return cohort(campaign, np.arange(20), readings)

    return build


def test_noise_that_is_stated_too_small_gets_the_variance_of_the_residuals(study):
    noise = np.random.default_rng(0).normal(size=(6, 20))
    assert judged_at(study("absolute = 1", 10, 10 + noise), 10) is None
    problem, factor = study("absolute = 0.5", 10, 10 + noise), np.mean(noise**2) / 0.5**2
    found = judged_at(problem, 10)
    assert found["inflation"][0]["factor"] == pytest.approx(factor)
    assert found["misfits"][0]["widened"] == pytest.approx(factor**0.5)
    assert judged_at(problem, 10, found) is None
    too_little = {"inflation": [found["inflation"][0] | {"factor": 2.0}]}
    assert judged_at(problem, 10, too_little)["inflation"][0]["factor"] == pytest.approx(factor)


def test_a_slip_is_what_a_study_of_this_size_shows_once_in_100_000(study):
    """Among 120 readings that is 5.36 widths."""
    readings = 10 + np.resize([0.5, -0.5], (6, 20))
    readings[2, 7], readings[4, 3] = 15.2, 4.5
    [slip] = judged_at(study("absolute = 1", 10, readings), 10)["outliers"]
    assert (slip["reading"], slip["time"], slip["value"]) == (83, 3, 4.5)
    assert slip["expected"] == pytest.approx(10, rel=0.01)


def test_a_slip_among_successes_is_set_beside_the_successes_expected(study):
    readings = np.random.default_rng(0).binomial(200, 0.3, (6, 20))
    readings[1, 4] = 160
    [slip] = judged_at(study('distribution = "binomial", trials = 200', 0.3, readings), 0.3)["outliers"]
    assert (slip["value"], slip["expected"]) == pytest.approx((160, 60), rel=0.01)


def test_laplace_noise_is_a_misfit_only_if_its_mean_distance_is_beyond_its_width(study):
    def with_distances(distances):
        problem = study("absolute = 1", 10, 10 + distances)
        [data_set], noise = problem.data, replace(problem.noise, distribution="laplace")
        measured = tuple(replace(m, series=replace(m.series, noise=noise)) for m in data_set.measured)
        return judged_at(replace(problem, data=(replace(data_set, measured=measured),)), 10)

    distances = np.random.default_rng(0).laplace(size=(6, 20))
    assert with_distances(distances) is None
    assert with_distances(3 * distances)["inflation"][0]["factor"] == pytest.approx(
        3 * np.abs(distances).mean()
    )


def test_the_cells_of_a_count_are_never_slips(tmp_path):
    """Half of the individuals have left A by the time 1, but of one subject nine in ten have."""
    counts = [f"{subject},1,{left},{200 - left}" for subject, left in enumerate([100, 104, 97, 20, 95, 102])]
    (tmp_path / "d.csv").write_text("\n".join(["subject,time,A,B", *counts]))
    (tmp_path / "chain.csv").write_text("from,to,rate\nA,B,k\n")
    (tmp_path / "campaign.toml").write_text("""model = "chain.csv"
    budget = 1
    start_state = "A"
    data = [{ file = "d.csv", assay = "census", columns = { A = "A", B = "B" } }]
    parameters.k = { bounds = [0.0693, 6.93], between = "subject", sd = 0.001 }
    assays.census = { price = 1, count = 200, times = [1] }""")
    found = judged_at(load_campaign(tmp_path / "campaign.toml").problem, np.log(2))
    assert "outliers" not in found and {each["observable"] for each in found["misfits"]} == {"A", "B"}
