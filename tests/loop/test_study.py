import json
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import edentui
from benchmarks.processes import QUICK, eden, outcome, wait_for, write_pathway
from engine.lab.simulated import SimulatedLab
from engine.problem.campaign import load_campaign
from engine.problem.menu import find_experiment
from engine.record.run import RunDirectory


@pytest.fixture
def robot(calm):
    """Measures what the simulated lab would."""
    campaign = load_campaign(calm[0])
    lab = SimulatedLab(campaign, QUICK["seed"])
    return lambda proposal: lab.run(find_experiment(campaign.problem, proposal.experiment), 0).to_table()


def test_told_data_give_the_simulated_labs_campaign_though_the_study_is_reopened(calm, robot, tmp_path):
    campaign, threads = edentui.load_campaign(calm[0]), threadpool_info()
    first = campaign.start(tmp_path, **QUICK).ask()
    assert RunDirectory(tmp_path).snapshot().status == "awaiting_data"
    study = campaign.start(tmp_path)
    assert study.ask() == study.ask() == first
    while proposal := study.ask():
        study.tell(proposal, robot(proposal))
        assert "already recorded" in study.tell(proposal, robot(proposal))
    assert outcome(tmp_path) == outcome(calm[1])
    assert (
        study.result()
        == campaign.start(tmp_path).result()
        == json.loads((tmp_path / "result.json").read_text())
    )
    assert [pool for pool in threadpool_info() if pool in threads] == threads


def test_a_batch_is_asked_for_in_turn_and_the_result_covers_all_that_was_told(robot, result_file, tmp_path):
    campaign = edentui.load_campaign(write_pathway(tmp_path, budget=2000, real_lab=True))
    with campaign.start(tmp_path / "run", batch=3, **QUICK) as study:
        a, b, c = asked = [study.ask() for _ in range(3)]
        assert (len({each.experiment for each in asked}), study.pending, study.ask()) == (3, asked, a)
        with pytest.raises(edentui.InputError, match="the table"):
            study.tell(c, {"time": [1], "nothing": [np.float64(2)]})
        for proposal, cost in (None, 7), (c, "seven"):
            with pytest.raises(edentui.InputError):
                study.tell(proposal, robot(c), cost=cost)
        study.tell(c.id, robot(c), cost=np.int64(7))
        study.fail(a.id, refund=True, exclude=True)
        assert study.result()["experiments"] == [{"id": c.experiment, "price": 7}]
        assert study.ask().experiment not in {each.experiment for each in asked}
        assert study.pending[0] == b


def test_a_told_table_may_lack_all_readings_of_an_observable(proposed, tmp_path):
    study = edentui.load_campaign(write_pathway(tmp_path / "campaign", real_lab=True)).start(proposed)
    said = study.tell("wild_type/pair:S+M", {"time": [1, 2], "S": [8.2, "<7"], "M": [None, np.nan]})
    assert "2 missing, 1 censored" in said


def test_a_study_shares_its_run_with_an_engine_that_a_command_started(proposed, robot, tmp_path):
    eden("resume", proposed)
    pid = wait_for(proposed, "awaiting_approval").engine.pid
    study = edentui.load_campaign(write_pathway(tmp_path / "campaign", real_lab=True)).start(proposed)
    proposal = study.ask()
    study.tell(proposal, robot(proposal))
    assert study.ask().id == "p2"
    assert RunDirectory(proposed).engine().pid == pid


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import edentui as eden, psutil\n"
        "print('once')\n"
        "study = eden.load_campaign('pathway').start('run', workers=2, version_space=100, walks=100)\n"
        "print(study.ask().id, len(psutil.Process().children(recursive=True)) >= 2)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr, done.returncode) == (["once", "p1", "True"], "", 0)


@pytest.mark.parametrize("name", ["engine", "campaigns"])
def test_a_users_module_that_hides_ours_is_named(tmp_path, name):
    def run_import():
        return subprocess.run(
            [sys.executable, "-c", "import edentui"], cwd=tmp_path, capture_output=True, text=True
        )

    (tmp_path / name).mkdir()  # a plain folder of that name does no harm
    assert run_import().returncode == 0
    (tmp_path / f"{name}.py").touch()
    assert f"{name}.py hides the package '{name}'" in run_import().stderr


def test_the_public_names_resolve():
    assert all(callable(getattr(edentui, name)) for name in edentui.__all__)
