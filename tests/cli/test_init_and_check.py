"""eden init and eden check."""

import json
import re
import shutil

import antimony
import pytest
from click.testing import CliRunner

from campaigns.catalogue import locate
from edentui.cli.main import eden
from engine.problem.campaign import load_campaign


def run(*arguments):
    return CliRunner().invoke(eden, list(map(str, arguments)))


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(locate("pathway").with_name("model.ant"), "pathway.ant")
    shutil.copy(locate("drug_chain").with_name("chain.csv"), "drug.csv")
    (tmp_path / 'odd "é".ant').write_text("x' = a - b * x + c * x^2 + off; x = 1; b = 2; c = -1; off = 0")
    antimony.clearPreviousLoads()
    antimony.loadAntimonyFile("pathway.ant")
    antimony.writeSBMLFile("pathway.xml", antimony.getMainModuleName())


@pytest.mark.parametrize("model", ["pathway.ant", "pathway.xml", "drug.csv", 'odd "é".ant'])
def test_a_draft_loads_as_written_and_with_its_examples_switched_on(models, tmp_path, model):
    draft = run("init", model).stdout
    (tmp_path / "draft.toml").write_text(draft, "utf-8")
    plain = load_campaign("draft.toml")
    assert plain.simulated is None
    switched_on = re.sub(r"^# (?=\[|[\w.]+ = )(?!off)", "", draft, flags=re.MULTILINE)
    (tmp_path / "full.toml").write_text(switched_on, "utf-8")
    full = load_campaign("full.toml")
    assert full.simulated and full.problem.predictions
    assert len(full.problem.experiments) > len(plain.problem.experiments) > 0


def test_init_writes_where_it_is_told_and_never_overwrites(models, tmp_path):
    (tmp_path / "plans").mkdir()
    assert run("init", "pathway.ant", "-o", "plans/c.toml").stdout == ""
    assert run("check", "plans/c.toml").exit_code == 0
    again = run("init", "drug.csv", "-o", "plans/c.toml")
    assert again.exit_code == 2
    assert "exists" in again.stderr
    assert '"../pathway.ant"' in (tmp_path / "plans" / "c.toml").read_text()


def test_check_sums_a_campaign_up():
    text = run("check", "pathway", "--menu").stdout
    for fact in ("4 unknowns, 4 targets", "17 experiments", "250 to 450", "Time per round", "binding\t600"):
        assert fact in text
    facts = json.loads(run("check", "pathway", "--json").stdout)
    assert (len(facts["experiments"]), facts["undeterminable"]) == (17, [])
    assert facts["round"]["seconds"] > 0


def test_check_names_what_the_menu_cannot_determine(pathway):
    # Only the product of enzyme and vmax acts.
    path = pathway(
        parameters="enzyme = { bounds = [0.1, 10] }", swap=("truth = {", "truth = { enzyme = 1,")
    ).path
    assert set(json.loads(run("check", path, "--json").stdout)["undeterminable"]) == {"enzyme", "vmax"}


def test_check_refuses_with_one_message(write):
    refused = run("check", write('modle = "model.ant"'))
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert refused.stderr.count("\n") == 1
    assert "Did you mean 'model'?" in refused.stderr
