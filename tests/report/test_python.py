"""A run in a notebook: its members, its words, and reading it beside its engine."""

import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import edentui
from edentui.cli.main import eden
from engine.desk.held import hold
from engine.record.run import RunDirectory

SMALL = {"seed": 1, "workers": 1, "walks": 100, "version_space": 200}
PAIR = {"time": [1, 2, 4, 8], "S": [8.2, 6.5, 3.5, 0.4], "M": [1.45, 2.3, 2.8, 1.7]}
STORED = Path(__file__).parents[1] / "loop" / "stored" / "format-1"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with edentui.load_campaign("pathway").start(tmp_path_factory.mktemp("python") / "run", **SMALL) as study:
        study.tell("wild_type/pair:S+M", PAIR)
        study.proposals()
        yield study


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_members_are_the_version_space(study):
    members = study.members
    assert list(members) == ["vmax", "Km", "k2", "k3"] and len(members) == 200
    stored = np.loadtxt(study.directory / "version_space.csv", delimiter=",", skiprows=1)
    assert members.to_numpy() == pytest.approx(stored)
    members["k2"] = 0
    assert study.members["k2"].min() > 0


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_gets_the_same_members(study):
    arviz = pytest.importorskip("arviz")
    data = study.to_arviz()
    assert sorted(data.posterior["k2"].values.ravel()) == sorted(study.members["k2"])
    assert data.posterior.attrs["r_hat"] == study.result()["diagnostics"]["r_hat"]
    assert list(arviz.summary(data, kind="stats").index) == list(study.members)


def test_the_opening_gives_the_results_own_intervals_and_the_proposal(study):
    said, result, [proposal] = repr(study), study.result(), study.proposals()
    value, percent = map(float, re.search(r"k2 is ([\d.]+) to within ([\d.]+)%", said).groups())
    estimate, (low, high) = result["estimate"]["k2"], result["interval90"]["k2"]
    assert value == pytest.approx(estimate, rel=0.005)
    assert percent == pytest.approx(100 * max(high - estimate, estimate - low) / estimate, rel=0.05)
    for name, (low, high) in result["interval90"].items():
        assert (f"{name} from" in said) == (
            max(high / result["estimate"][name], result["estimate"][name] / low) > 2
        )
    assert f"What to do next: Order {proposal.experiment}, for {proposal.price:g} of the 1,250 left." in said
    assert f"of the targets by {round(100 * (1 - (1 - proposal.gain) ** 0.5))}%" in said


def test_a_run_is_read_beside_its_engine_and_nothing_is_written(study, tmp_path):
    with hold(RunDirectory(study.directory)):
        before, run = files_in(study.directory), edentui.open_run(study.directory)
        assert run.members.equals(study.members) and run.status == "awaiting_approval"
        low, high = run.profile("k2")["k2"]["interval95"]
        assert low < run.result()["best_fit"]["k2"] < high
        assert "profiles: k2" in run.report(tmp_path / "page.html").read_text()
        assert run.predict("P", [1, 2]).plot().axes[0].get_ylabel() == "P"
        with pytest.raises(edentui.InputError, match="read-only"):
            run.report()
        assert not hasattr(run, "tell") and files_in(study.directory) == before


def test_a_read_only_run_follows_the_study_and_says_when_it_is_behind(tmp_path, caplog):
    with edentui.load_campaign("pathway").start(tmp_path / "run", **SMALL) as study:
        run = edentui.open_run(study.directory)
        assert "no fit yet" in repr(run)
        with pytest.raises(edentui.InputError, match="first fit is not done"):
            run.plot("fit")
        wide = study.members["k2"].std()
        study.tell("wild_type/pair:S+M", PAIR)
        assert run.members["k2"].std() == wide and "A new fit is due" in caplog.text
        assert study.members["k2"].std() == run.members["k2"].std() < wide / 5


def test_answers_can_be_kept(study):
    profiles = study.profile("k2")
    assert repr(pickle.loads(pickle.dumps(profiles))) == repr(profiles)


def test_the_methods_follow_what_was_done(tmp_path):
    campaign = edentui.load_campaign("pathway")
    with campaign.start(tmp_path / "run", **SMALL, policy="random") as study:
        study.tell("binding", {"parameter": ["Km"], "value": [3.1]})
        study.approve(study.proposals()[0])
        [order] = study.pending
        readings = {each.observable: [1.0] * len(each.times) for each in order.measurements}
        study.tell(order, {"time": order.measurements[0].times, **readings})
    with campaign.start(tmp_path / "run", policy="greedy") as study:
        text = study.methods()
    assert "1 was drawn at random" in text and "1 was chosen or changed by the operator" in text
    assert "3 unknowns were log-uniform" in text and "1 parameter fixed by direct measurement" in text
    assert not re.search("tree search|one by one|Profile|no real experiment", text)


def test_a_format_1_fit_claims_none_of_the_present_methods(tmp_path):
    run = edentui.open_run(shutil.copytree(STORED / "finished", tmp_path / "run"))
    assert "EDEN+ 0.1.0" in run.methods() and "Monte Carlo and" not in run.methods()
    assert "χ²" not in repr(run) and not run.plot("fit").axes[0].child_axes
    run.report(tmp_path / "page.html", figures=tmp_path / "figures")
    assert (tmp_path / "figures" / "corner.pdf").exists()


def test_the_report_can_hold_the_plan(study, tmp_path):
    arguments = ["report", str(study.directory), "--plan", "--figures", str(tmp_path)]
    assert CliRunner().invoke(eden, arguments).exit_code == 0
    plan, money = study.plan(), np.loadtxt(tmp_path / "plan.csv", delimiter=",", skiprows=1)[:, 0]
    assert money.tolist() == [point["price"] for point in plan["curve"]]
    section = (study.directory / "report.html").read_text().partition('<section id="plan">')[2]
    assert plan["experiments"][0]["id"] in section.partition("</section>")[0]
