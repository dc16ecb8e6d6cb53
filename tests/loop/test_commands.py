import csv
import json
import os
import stat
import subprocess
import sys

import pytest

from benchmarks.processes import EDEN, are_gone, eden, family, options, until, wait_for, write_pathway
from engine.record.run import RunDirectory

PAIR = "wild_type/pair:S+M"


def status(*run, **popen):
    return json.loads(eden("status", *run, "--json", **popen).stdout)


def test_a_finished_run_holds_its_result_and_is_private(calm):
    _, path = calm
    result, facts = json.loads((path / "result.json").read_text()), status(path)
    assert 0 < result["spent"] == sum(each["price"] for each in result["experiments"]) <= 700
    assert all(low <= high for low, high in result["interval90"].values())
    assert set(result["scores"]) == {"d_param", "d_pred"}
    header, *members = csv.reader((path / "version_space.csv").read_text().splitlines())
    assert (header, len(members)) == (list(result["estimate"]), 100)
    assert (facts["state"], facts["pid"], facts["proposal"]) == ("finished", None, None)
    assert (facts["round"], facts["spent"]) == (len(result["experiments"]), result["spent"])
    assert stat.S_IMODE(path.stat().st_mode) == 0o700


def test_the_same_command_prints_the_result_and_another_is_refused(calm):
    campaign, path = calm
    journal = (path / "journal.jsonl").read_bytes()
    assert (
        eden("run", campaign, "--dir", path, "--json", *options()).stdout
        == (path / "result.json").read_text()
    )
    assert "seed=5" in eden("run", campaign, "--dir", path, "--seed", 6, expect=2).stderr
    assert "horizon=3" in eden("run", campaign, "--dir", path, "--horizon", 1, expect=2).stderr
    assert "different campaign" in eden("run", "pathway", "--dir", path, expect=2).stderr
    assert (path / "journal.jsonl").read_bytes() == journal


def test_bad_input_is_refused_before_anything_is_made(tmp_path):
    campaign = write_pathway(tmp_path)
    assert "horizon must be" in eden("run", campaign, "--horizon", 0, cwd=tmp_path, expect=2).stderr
    assert "empty directory" in eden("run", campaign, "--dir", tmp_path, expect=2).stderr
    campaign.write_text(campaign.read_text().replace("budget", "budgit"))
    assert "budgit" in eden("run", campaign, "--detach", cwd=tmp_path, expect=2).stderr
    assert "no run here" in eden("status", cwd=tmp_path, expect=2).stderr
    assert sorted(file.name for file in tmp_path.iterdir()) == ["campaign.toml", "model.ant"]


def test_a_lab_round_on_the_only_run_beside_a_users_own_engine_py(proposed, result_file, tmp_path):
    here = {"cwd": tmp_path}
    for folder in (tmp_path, proposed):
        (folder / "engine.py").write_text("raise SystemExit('executed')")
    first = status(**here)
    assert first["state"] == "interrupted"
    eden("reject", first["proposal"]["id"], "--reason", "\x1b[2Jno stock", **here)
    second = wait_for(proposed, "awaiting_approval").state.proposals[0]
    assert second.experiment != first["proposal"]["experiment"]
    assert "\\x1b[2Jno stock" in eden("status", **here).stdout
    eden("approve", second.id, "--instead", PAIR, **here)
    eden("set", "horizon=2", "walks=50", **here)
    assert (status(**here)["state"], status(**here)["horizon"]) == ("awaiting_data", 2)
    assert "12 readings" in eden("submit", PAIR, result_file.name, "--cost", 260.5, **here).stderr
    engine = family(proposed)
    eden("stop", **here)
    result = json.loads((proposed / "result.json").read_text())
    assert (result["experiments"], "scores" in result) == ([{"id": PAIR, "price": 260.5}], False)
    assert result["interval90"]["k2"][1] < 3 * result["interval90"]["k2"][0]
    assert "stopped" in eden("list", **here).stdout
    until(lambda: are_gone(engine))


def test_an_engine_started_for_a_request_stays_only_if_there_is_work(proposed):
    eden("approve", proposed, "p1")
    assert (status(proposed)["state"], status(proposed)["pid"]) == ("awaiting_data", None)
    eden("budget", proposed, 1000)
    eden("pause", proposed)
    eden("fail", proposed, "p1", "--refund", "--exclude")
    facts = status(proposed)
    assert (facts["state"], facts["pid"], facts["spent"], facts["budget"]) == ("paused", None, 0, 1000)


def test_a_request_that_records_nothing_leaves_an_interrupted_run_as_it_was(proposed, result_file):
    before = status(proposed)
    eden("approve", proposed, "p9", expect=2)
    eden("submit", proposed, PAIR, result_file, "--preview")
    assert status(proposed) == before
    assert before["state"] == "interrupted"


def test_a_run_in_the_foreground_has_its_pid_from_its_first_record(tmp_path):
    command = [EDEN, "run", "pathway", "--dir", tmp_path, "--no-ui", "--approve", *options()]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            first = wait_for(tmp_path, lambda snapshot: True)
        finally:
            process.kill()
    assert (first.status != "interrupted", first.engine.pid) == (True, process.pid)


def test_a_result_that_the_model_cannot_explain_is_kept_and_named(proposed, result_file):
    result_file.write_text("time,S,M\n0.5,9,0.8\n1,30,1.4\n2,6,2.3\n4,40,2.9\n8,0.3,1.4\n16,50,0.05\n")
    eden("submit", proposed, PAIR, result_file)
    wait_for(proposed, lambda snapshot: snapshot.state.round == 1)
    for report in (status(proposed), json.loads((proposed / "result.json").read_text())):
        assert (PAIR, "S") in [(misfit["data_set"], misfit["observable"]) for misfit in report["misfits"]]
    assert "Misfit" in eden("status", proposed).stdout


@pytest.mark.parametrize(
    "typed, expected",
    [("run path", "pathway"), ("status r", "run"), ("approve run ", "p1"), ("submit run bind", "binding")],
)
def test_completion(proposed, typed, expected):
    words = {"COMP_WORDS": f"eden {typed}", "COMP_CWORD": str(typed.count(" ") + 1)}
    found = eden(cwd=proposed.parent, env=os.environ | words | {"_EDEN_COMPLETE": "bash_complete"})
    assert found.stdout.split() == [f"plain,{expected}"]


def test_status_imports_nothing_heavy(proposed):
    script = (
        "import sys, edentui.cli.main as m; m.eden(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, "status", proposed], text=True)
    assert RunDirectory(proposed).state().title in printed
    assert not {"numpy", "asyncio", "textual"} & set(printed.split())
