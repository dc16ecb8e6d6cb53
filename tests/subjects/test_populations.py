"""Fits and designs where subjects or results differ, against exact and published answers."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from benchmarks import cohorts, populations
from benchmarks.cohorts import Study
from benchmarks.efficiencies import proposed
from campaigns.catalogue import locate
from edentui import load_campaign
from engine.errors import InputError
from engine.lab.sheets import write_order
from engine.lab.simulated import SimulatedLab
from engine.problem.results import read_result
from engine.record.settings import Settings
from engine.workers.pool import open_executor

LEVELS = """data = [{ file = "study.csv" }]
noise.absolute = "sigma"
[parameters]
y = { bounds = [-10, 10], between = "subject", sd = { bounds = %s } }
sigma = { bounds = [0.2, 5] }
"""


def levels(readings, bounds):
    rows = (
        f"{subject},{time},{value}" for subject, own in enumerate(readings) for time, value in enumerate(own)
    )
    return Study("y' = 0; y = 1", LEVELS % bounds, {"study.csv": "\n".join(["subject,time,y", *rows])})


@pytest.mark.parametrize(("spread", "bounds"), [(2.0, [0.01, 10]), (0.1, [0.01, 10]), (0.5, [0, 5])])
def test_the_posterior_and_the_evidence_are_those_of_quadrature(spread, bounds):
    """One-way analysis of variance. With a small spread, the posterior is a funnel."""
    rng = np.random.default_rng(0)
    readings = 3 + spread * rng.standard_normal((10, 1)) + rng.standard_normal((10, 3))
    shares, means = (np.arange(150) + 0.5) / 150, readings.mean(axis=1)
    spreads = 0.01 * 1000**shares if bounds[0] else 5 * shares
    grid = dict(
        zip(
            ("y", "sd_y", "sigma"),
            np.meshgrid(8 * shares - 1, spreads, 0.2 * 25**shares, indexing="ij"),
            strict=True,
        )
    )
    y, sd, sigma = grid.values()
    log_density = -10 * np.log(2 * np.pi * sigma**2 * 3**0.5) - ((readings.T - means) ** 2).sum() / (
        2 * sigma**2
    )
    log_density += sum(stats.norm.logpdf(mean, y, np.sqrt(sd**2 + sigma**2 / 3)) for mean in means)
    weights = special.softmax(log_density)

    summary = levels(readings, bounds).fit(0)
    assert summary["diagnostics"]["converged"]
    for name, values in grid.items():
        low, high = summary["interval90"][name]
        assert weights[(values > low) & (values < high)].sum() == pytest.approx(0.9, abs=0.035)
    assert summary["log_evidence"] == pytest.approx(np.log(np.exp(log_density).mean() * 8 / 20), abs=0.3)
    shrunk = (weights * (y + (means[0] - y) * sd**2 / (sd**2 + sigma**2 / 3))).sum()
    assert summary["subjects"]["0"]["estimate"]["y"] == pytest.approx(shrunk, abs=0.12)


def with_a_gain(entry):
    readings = 5 * np.exp(0.3 * np.random.default_rng(0).standard_normal((12, 1))) + [-0.1, 0, 0.1]
    campaign = f"""data = [{{ file = "study.csv" }}]
    noise.absolute = 0.1
    observables.y = "gain * x"
    parameters.x = {{ bounds = [1e-3, 1e4], between = "subject", sd = 0.3 }}
    {entry}"""
    return Study("x' = 0; x = 1; gain = 1", campaign, levels(readings, []).files)


@pytest.mark.parametrize("seed", range(2))
def test_one_result_says_nothing_of_a_gain_that_its_subjects_can_absorb(seed):
    """So the gain's spread keeps its prior, and the evidence is that without a gain."""
    summary = with_a_gain('parameters.gain = { value = 1, between = "result" }').fit(seed)
    prior = stats.norm(np.log10(0.1), 0.6)
    assert prior.cdf(np.log10(summary["interval90"]["sd_gain"])) == pytest.approx([0.05, 0.95], abs=0.035)
    assert summary["log_evidence"] == pytest.approx(with_a_gain("").fit(seed, 200)["log_evidence"], abs=0.5)


def test_any_number_of_workers_gives_the_same_fit():
    study = cohorts.warfarin(40, 8, 0)
    with open_executor(2, None) as pool:
        assert study.fit(0, 200, pool)["estimate"] == study.fit(0, 200)["estimate"]


def test_theophylline_is_as_nlmixr_has_it(public_data):
    summary = cohorts.theophylline(public_data).fit(0)
    for name, (estimate, low, high) in cohorts.NLMIXR.items():
        error = np.log(high / low) / (2 * 1.96)
        assert np.log(summary["estimate"][name] / estimate) == pytest.approx(0, abs=error)
        assert np.ptp(np.log(summary["interval90"][name])) / (2 * 1.645) == pytest.approx(error, rel=0.25)
    assert summary["estimate"]["sigma"] == pytest.approx(0.69, abs=0.04)


def with_a_slip():
    study = cohorts.warfarin(20, 8, 0)
    rows = study.files["study.csv"].splitlines()
    rows[5] = f"1,6.0,.,{10 * float(rows[5].split(',')[-1])}"
    return replace(study, files={"study.csv": "\n".join(rows)})


def test_a_slip_is_named_and_noise_that_is_stated_too_small_is_widened():
    study = with_a_slip()
    campaign = study.campaign.replace('"error"', "0.04").replace("error = { bounds = [0.01, 1] }", "")
    summary = replace(study, campaign=campaign).fit(0, 200)
    assert [each["time"] for each in summary["outliers"]] == [6]
    assert summary["misfits"][0]["widened"] == pytest.approx(0.1 / 0.04, rel=0.2)


def test_an_unknown_level_of_noise_does_not_hide_a_slip():
    summary = with_a_slip().fit(0, 200)
    assert [each["time"] for each in summary["outliers"]] == [6]
    assert summary["estimate"]["error"] == pytest.approx(0.1, rel=0.2)


def test_standard_errors_are_those_of_poped():
    assert populations.standard_errors() == pytest.approx(populations.POPED, rel=2e-3)


def test_chosen_times_are_about_the_best():
    assert populations.efficiency(populations.chosen_times(0, 0.02)) > 0.99


@pytest.mark.parametrize(("subject_price", "expected"), [(1, "sparse"), (10_000, "rich")])
def test_subjects_are_weighed_against_samples(subject_price, expected):
    """Either assay takes all the money."""
    counts = {"rich": 8, "sparse": 3}
    budget = 12 * (subject_price + 8 * 100)
    assays, times = "", [0.5, 6, 72, 1, 2, 24, 36, 120]
    for name, count in counts.items():
        prices = f"price_per_subject = {subject_price}, price_per_time = 100"
        size = f"subjects = {budget // (subject_price + 100 * count)}, times = {times[:count]}"
        assays += f'assays.{name} = {{ observe = "plasma", {prices}, {size} }}\n'
    study = cohorts.local_design("times = [1]", 0)
    lines = [
        line for line in study.campaign.splitlines() if not line.startswith(("assays", "budget", "targets"))
    ]
    campaign = f"budget = {budget}\n{assays}" + "\n".join(lines).replace("0.02", "0.1")
    (option,) = proposed(replace(study, campaign=campaign).load(), Settings(0, version_space=200))
    assert option["experiment"] == f"oral/{expected}"


def test_a_larger_cohort_tells_rivals_apart_better(tmp_path):
    """The models are 20% apart. That is hidden by the 30% between two subjects, and plain in 30 of them."""
    (tmp_path / "model.ant").write_text("x' = 0; x = 1; c = 1")
    (tmp_path / "campaign.toml").write_text("""budget = 10
    aim = "model"
    models.low = { file = "model.ant" }
    models.high = { file = "model.ant", known = { c = 1.2 } }
    observables.y = "c * x"
    noise.absolute = 0.05
    parameters.x = { value = 1, between = "subject", sd = { bounds = [0.28, 0.32] } }
    assays.few = { observe = "y", times = [1], subjects = 2, price = 10 }
    assays.many = { observe = "y", times = [1], subjects = 30, price = 10 }""")
    campaign = load_campaign(tmp_path / "campaign.toml")
    with campaign.start(tmp_path / "run", seed=0, workers=1, version_space=500) as study:
        text = str(study.ask())
    assert "/many" in text
    # Two normals 3.3 sd apart leave 0.15 of the doubt.
    assert 65 < int(re.search(r"doubt between models -(\d+)%", text)[1]) < 95


def test_the_next_sample_of_one_subject_narrows_its_own_exposure(tmp_path):
    campaign = """budget = 10
    data = [{ file = "study.csv", doses_into = "gut", columns = { plasma = "DV" } }]
    observables.plasma = "central / V * WT / 70"
    noise = { relative = 0.05, absolute = 0.005 }
    parameters.CL = { value = 0.15, between = "subject", sd = 0.4 }
    parameters.V = { value = 8, between = "subject", sd = 0.2 }
    known.WT = 1
    assays.level = { price = 10, subject = 7, observe = "plasma", times = [5, 96, 2000], choose_times = 1 }
    predictions.own = { subject = 7, observe = "plasma", times = { stop = 400, step = 2 }, summary = "auc" }
    """
    early, late = cohorts.oral(0.25, 8, 1, np.array([4, 96]))
    path = Study(
        cohorts.ORAL, campaign, {"study.csv": f"ID,TIME,AMT,WT,DV\n7,0,70,70,.\n7,4,.,70,{early}"}
    ).write(tmp_path)
    with load_campaign(path).start(
        tmp_path / "run", seed=0, workers=1, version_space=500, reward="pred"
    ) as study:
        proposal = study.ask()
        assert proposal.settings == {"times": [96]}
        before = study.result()["prediction_interval90"]["own"]["auc"]["plasma"]
        study.tell(proposal, {"time": [96], "plasma": [late]})
        result = study.result()
    low, high = result["prediction_interval90"]["own"]["auc"]["plasma"]
    assert low < 70 / 0.25 < high < low + np.ptp(before) / 4
    assert list(result["subjects"]) == ["7"]
    assert result["subjects"]["7"]["CL"] == pytest.approx(0.25, rel=0.06)


def test_a_cohorts_blank_table_reads_back_by_subject(tmp_path):
    problem = load_campaign("warfarin")._loaded.problem
    experiment = problem.experiments["oral/rich:n4"]
    order, table, _ = write_order(problem, experiment, "p1", tmp_path)
    assert "each of 4 new subjects" in order.read_text()
    table.write_text(table.read_text("utf-8-sig").replace(",,", ",2.5,"))
    assert read_result(problem, experiment, table).subject.tolist() == sorted("1234" * 8)


def test_a_cohort_is_ordered_handed_in_and_reported(tmp_path):
    bundled = locate("warfarin")
    text = (
        bundled.read_text()
        .partition("[simulated_lab]")[0]
        .replace("model.ant", str(bundled.with_name("model.ant")))
    )
    (tmp_path / "campaign.toml").write_text(text)
    simulated = load_campaign("warfarin")._loaded
    readings = SimulatedLab(simulated, 0).run(simulated.problem.experiments["oral/rich:n8"], 0)
    with load_campaign(tmp_path / "campaign.toml").start(
        tmp_path / "run", seed=0, workers=1, version_space=300
    ) as study:
        study.tell("oral/rich:n8", readings.to_table())
        result = study.result()
        with pytest.raises(InputError, match='CL has between = "subject"'):
            study.export(tmp_path / "petab")
        with pytest.raises(InputError, match='between = "subject"'):
            study.profile("CL")
    assert result["spent"] == 200 + 8 * (300 + 8 * 50)
    assert list(result["subjects"]) == list("12345678")
    typical, anyone = (
        result[key]["week"]["auc"]["plasma"] for key in ("prediction_interval90", "subject_interval90")
    )
    assert anyone[0] < typical[0] < typical[1] < anyone[1]
    assert "deviation" not in json.dumps(result)


@pytest.mark.parametrize("stated", [True, False])
def test_days_that_differ_leave_the_level_as_doubtful_as_it_is(stated):
    """The mean of four gains that are off by 2% is off by 1%. As 160 replicates, they would claim 0.15%."""
    summary = cohorts.days(4, 0, stated).fit(0, 500)
    low, high = summary["interval90"]["x"]
    assert 0.01 < np.log(high / low) / (2 * 1.645) < 0.03
    assert np.ptp(np.log(summary["interval90"]["k"])) < 0.01
    assert any('between = "result"' in note for note in summary["notes"]) != stated
    assert f"gain{'' if stated else '_y'}[day0.csv]" in summary["estimate"]
