"""Linux on Arm has neither antimony nor scikit-sundae. Here they are hidden from every process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from campaigns import catalogue
from campaigns.translate import MODELS
from engine.errors import InputError
from engine.model.load import load_model
from engine.problem.campaign import load_campaign, load_saved, save_campaign


@pytest.fixture
def hide(tmp_path, monkeypatch):
    def hide():
        for name in ("antimony", "sksundae"):
            (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    return hide


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.parent.name)
def test_a_bundled_model_is_the_same(path, hide):
    """If this fails, run `python -m campaigns.translate`."""
    translated = load_model(path)
    hide()
    stored = load_model(path)
    assert len(stored.files) == 2
    for part in (
        "name",
        "initial",
        "rates",
        "flows",
        "rules",
        "events",
        "species",
        "constraints",
        "time_unit",
    ):
        assert getattr(stored, part) == getattr(translated, part)


def test_other_antimony_is_refused_by_name_and_so_is_an_edited_copy(tmp_path, hide):
    hide()
    copy = shutil.copytree(catalogue.locate("pathway").parent, tmp_path / "copy")
    save_campaign(load_campaign(copy / "campaign.toml"), tmp_path / "run")
    assert load_saved(tmp_path / "run").problem.experiments
    for path in (copy / "model.ant", copy / "new.ant"):
        with path.open("a") as file:
            file.write("\nextra = 1")
        with pytest.raises(InputError, match=r"\.ant: .*package 'antimony'.*SBML"):
            load_model(path)


def test_the_commands_work(tmp_path, hide):
    hide()
    problem = Path(__file__).parents[1] / "petab" / "cases" / "new-dose" / "problem.yaml"
    for arguments, expected in (
        (["evaluate", str(problem), "--json"], '"llh"'),
        (["simulate", str(catalogue.locate("pathway").with_name("model.ant")), "--times", "0,1"], "time,"),
    ):
        done = subprocess.run([sys.executable, "-m", "edentui", *arguments], capture_output=True, text=True)
        assert (done.returncode, expected in done.stdout) == (0, True), done.stderr
