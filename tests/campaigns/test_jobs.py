"""The worked examples in short form, from the campaign file to result.json."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from campaigns.catalogue import locate
from engine.problem.campaign import load_campaign
from engine.record.ids import base_id

SHORT = ["--no-ui", "--json", "--seed", "1", "--workers", "1", "--walks", "300", "--version-space", "300"]


@pytest.fixture
def play(write, tmp_path):
    """Plays a bundled campaign on a smaller budget, and checks what must hold of any campaign."""

    def play(name, budget):
        original = load_campaign(locate(name))
        ((written, model),) = original.references.items()
        text = original.path.read_text().replace(f'"{written}"', json.dumps(str(model)))
        path = write(text.replace(f"budget = {original.problem.budget:g}", f"budget = {budget}"))
        command = [sys.executable, "-m", "edentui", "run", path, "--dir", tmp_path / "run", *SHORT]
        result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        assert budget / 2 < result["spent"] == sum(each["price"] for each in result["experiments"]) <= budget
        for name, count in Counter(base_id(each["id"]) for each in result["experiments"]).items():
            assert count <= original.problem.experiments[name].repeat
        truth = original.simulated.truth
        errors = [np.log10(result["estimate"][name] / truth[name]) for name in original.problem.targets]
        assert result["scores"]["d_param"] == pytest.approx(np.mean(np.square(errors)))
        return result

    return play


def test_western_blots(play):
    result = play("signalling", 900)
    assert any(each["id"].split("/")[1].startswith("comparison") for each in result["experiments"])
    low, high = result["interval90"]["IC50"]
    assert np.log10(high / low) < 2 * 1.645 * 0.7 / 2  # half the prior's width


def test_oral_pharmacokinetics(play):
    result = play("pharmacokinetics", 500)
    for experiment in result["experiments"]:
        assert len(set(experiment["id"].partition("@")[2].split(","))) == 4
    predicted = result["predictions"]["thrice_daily"]
    # Near the steady state, a day's AUC is close to the day's dose over the clearance.
    assert predicted["auc"]["plasma"] == pytest.approx(3 * 150 / 3.4, rel=0.25)
    assert predicted["max"]["plasma"] == pytest.approx(max(predicted["plasma"]), rel=0.02)


def test_a_yeast_promoter(play):
    result = play("promoter", 800)
    unbuilt = {"gal80_ko": 200, "mig1_ko": 200, "double_ko": 350}
    prices = {"wt": 0, "step": 20, "pulse": 40, "cytometry": 100, "qPCR": 180} | dict.fromkeys(unbuilt, 10)
    for experiment in result["experiments"]:
        parts = experiment["id"].replace("/", "+").split("+")
        assert experiment["price"] == sum(map(prices.get, parts)) + unbuilt.pop(parts[0], 0)
    assert len(unbuilt) < 3


def test_the_drug_chain_is_learned_from_counts(play):
    assert play("drug_chain", 400)["scores"]["d_param"] < 0.02  # the prior's centre scores 0.25
