import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import edentui
from edentui.cli.main import eden
from engine.errors import InputError
from engine.lab.simulated import SimulatedLab

DECAY = "x' = -k * x; x = 10; k = 1"
TIMES = np.arange(1, 21) / 2
VALUES = (10 * np.exp(-0.3 * TIMES) + np.random.default_rng(0).normal(0, 0.2, 20)).round(3) * (
    [10] + [1] * 19
)
SLIPPED = "time,x\n" + "".join(f"{time},{value:g}\n" for time, value in zip(TIMES, VALUES, strict=True))
CAMPAIGN = """budget = 1
data = [{ file = "d.csv", perturbation = "wild_type" }]
parameters = { k = { bounds = [0.01, 100] } }
noise = { absolute = 0.2 }
assays = { x = { price = 1, observe = ["x"], times = [1] } }
"""


def command(*arguments):
    result = CliRunner().invoke(eden, [str(each) for each in arguments])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_slip_is_named_everywhere_and_can_be_overruled(campaign_from, tmp_path):
    campaign, run = edentui.load_campaign(campaign_from(DECAY, CAMPAIGN, d=SLIPPED).path), tmp_path / "run"
    with campaign.start(run, workers=1, version_space=200) as study:
        (slip,) = study.result()["outliers"]
        name = slip["data_set"]
        assert (slip["observable"], slip["time"], slip["value"]) == ("x", 0.5, pytest.approx(VALUES[0]))
        assert study.result()["estimate"]["k"] == pytest.approx(0.3, rel=0.03)
        assert json.loads(command("status", run, "--json"))["outliers"] == [slip]
        assert "Slip      'x' at time 0.5" in command("status", run)

        low, high = study.profile("k")["k"]["interval95"]
        assert 0.28 < low < 0.3 < high < 0.32
        command("report", run)
        page = (run / "report.html").read_text()
        assert "left out as a slip" in page
        assert "profiles: k" in page

        with pytest.raises(InputError, match=r"no such reading of x at time 0\.7"):
            study.slip(name, "x", 0.7, "keep")
        study.slip(name, "x", 0.5, "keep")
        assert (study.result()["outliers"], study.result()["misfits"][0]["time"]) == ([], 0.5)
        command("report", run)
        assert "profiles: k" not in (run / "report.html").read_text()
        study.slip(name, "x", 0.5, "auto")
        assert len(study.result()["outliers"]) == 1


def test_the_campaign_file_overrules_a_slip_and_the_stated_likelihood_has_every_reading(campaign_from):
    name = campaign_from(DECAY, CAMPAIGN, d=SLIPPED).problem.data[0].name
    ruling = f'real_noise.drop = [{{ data_set = "{name}", observable = "x", time = 3 }}]'
    path = campaign_from(DECAY, CAMPAIGN + ruling, d=SLIPPED).path
    answer = json.loads(command("fit", path, "--json", "--workers", 1))
    assert [each["time"] for each in answer["outliers"]] == [0.5, 3]
    k = answer["best_fit"]["k"]
    expected = -stats.norm(10 * np.exp(-k * TIMES), 0.2).logpdf(VALUES).sum()
    assert answer["nllh"] == pytest.approx(expected)
    assert edentui.load_likelihood(path).nllh([k]) == pytest.approx(expected)
    assert json.loads(command("profile", path, "--json", "--workers", 1))["k"]["best"] == pytest.approx(
        k, 1e-3
    )
    with pytest.raises(InputError, match="no such reading"):
        campaign_from(DECAY, CAMPAIGN + ruling.replace("= 3", "= 3.1"), d=SLIPPED)


COUNTED = """budget = 2
parameters = { k = { bounds = [0.01, 10] } %s }
observables = { y = "%s" }
noise = { %s }
assays.early = { price = 1, observe = ["y"], times = [0], replicates = 40 }
assays.late = { price = 1, observe = ["y"], times = [2, 4], replicates = 20, repeat = 2 }
predictions.later = { observe = ["y"], times = [0, 6] }
simulated_lab.truth = { k = 0.3 %s }
"""
KINDS = {
    "poisson": ("", "10 * x", 'distribution = "poisson"', ""),
    "binomial": ("", "x / 10", 'distribution = "binomial", trials = 50', ""),
    "negative_binomial": (
        ", size = { bounds = [1, 1000] }",
        "10 * x",
        'distribution = "negative_binomial", dispersion = "size"',
        ", size = 20",
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_campaign_of_counts_buys_what_informs_and_finds_the_truth(campaign_from, tmp_path, kind):
    loaded = campaign_from(DECAY, COUNTED % KINDS[kind])
    with edentui.load_campaign(loaded.path).start(tmp_path / "run", workers=1, version_space=200) as study:
        proposal = study.ask()
        assert proposal.experiment == "wild_type/late"
        drawn = SimulatedLab(loaded, 0).run(loaded.problem.experiments[proposal.experiment], 0)
        with pytest.raises(InputError, match="whole number"):
            study.tell(proposal, {"time": drawn.time, "y": drawn.value + 0.5})
        study.tell(proposal, {"time": drawn.time, "y": drawn.value})
        result = study.result()
        assert result["interval90"]["k"] == pytest.approx([0.3, 0.3], rel=0.2)
        assert not result["misfits"] + result["outliers"]
        with pytest.raises(InputError, match=f"PEtab has only .* is {kind}"):
            study.export(tmp_path / "export")


@pytest.mark.parametrize(
    ("noise", "cause"),
    [
        ('distribution = "binomial"', "'trials' and distribution"),
        ('distribution = "poisson", dispersion = 2', "'dispersion' and distribution"),
        ('distribution = "poisson", absolute = 1', "its own scatter"),
        ('distribution = "negative_binomial", dispersion = 0', "must be positive"),
    ],
)
def test_counted_noise_that_makes_no_sense_is_refused(campaign_from, noise, cause):
    with pytest.raises(InputError, match=cause):
        campaign_from(DECAY, COUNTED % ("", "x", noise, ""))
