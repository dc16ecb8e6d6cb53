"""What people do to a run's directory and its engine while it is up."""

import json
import shutil
import signal
import subprocess
import tarfile

import pytest

import edentui
from benchmarks.processes import EDEN, QUICK, are_gone, eden, family, until, wait_for, write_pathway
from engine.desk.handlers import handle
from engine.desk.held import hold
from engine.link import protocol as asks
from engine.link.client import send
from engine.record.run import RunDirectory

PAIR = "wild_type/pair:S+M"


def delete_lock(path):
    (path / "lock").unlink()


def unpack_backup(path):
    with tarfile.open(path.with_suffix(".tar"), "w") as archive:
        archive.add(path, ".", filter=lambda entry: None if ".draft-" in entry.name else entry)
    subprocess.run(["tar", "-xf", path.with_suffix(".tar"), "-C", path], check=True)


@pytest.mark.parametrize("mishap", [delete_lock, unpack_backup])
def test_an_engine_that_loses_its_lock_stops_and_the_next_result_is_kept(proposed, result_file, mishap):
    run = RunDirectory(proposed)
    send(run, asks.Resume())
    send(run, asks.Pause())
    send(run, asks.Set({"version_space": 120}))
    first, log = family(proposed), proposed.with_name("first.log")
    log.hardlink_to(proposed / "engine.log")  # the backup replaces that too
    first[0].suspend()  # so that a second engine has the result before the first can notice
    mishap(proposed)
    assert "Recorded" in send(run, asks.Submit(PAIR, str(result_file))).message
    first[0].resume()
    until(lambda: are_gone(first), 30)
    assert [result.experiment for result in run.state().results] == [PAIR]
    assert "The engine lost its lock" in log.read_text()


def test_a_run_copied_back_under_an_idle_engine_has_a_sound_journal(proposed, result_file, tmp_path):
    run = RunDirectory(proposed)
    send(run, asks.Resume())
    first, backup = family(proposed), shutil.copytree(proposed, tmp_path / "backup" / "run")
    send(run, asks.Approve("p1"))
    shutil.copytree(backup, proposed, dirs_exist_ok=True)
    shutil.rmtree(backup)
    send(run, asks.Submit(PAIR, str(result_file)))
    until(lambda: are_gone(first), 30)
    assert [(p.experiment, p.status) for p in run.state().purchases] == [(PAIR, "done")]
    assert "The engine lost its journal" in (proposed / "engine.log").read_text()


def test_a_result_handed_in_during_a_pause_is_charged_in_the_result_file(proposed, result_file):
    run = RunDirectory(proposed)
    send(run, asks.Pause())
    send(run, asks.Submit(PAIR, str(result_file)))
    result = json.loads((proposed / "result.json").read_text())
    assert (result["spent"], result["experiments"]) == (250, [{"id": PAIR, "price": 250}])
    assert "A new fit is due" in result["notes"][0]
    send(run, asks.Resume())
    wait_for(proposed, lambda snapshot: not snapshot.state.fit_due)
    assert "A new fit is due" not in (proposed / "result.json").read_text()


def test_a_request_to_a_suspended_engine_says_so_and_is_withdrawn_by_an_interrupt(proposed):
    eden("resume", proposed)
    engine = family(proposed)[0]
    engine.suspend()
    with subprocess.Popen([EDEN, "approve", proposed, "p1"], stderr=subprocess.PIPE, text=True) as command:
        assert f"`kill -CONT {engine.pid}`" in command.stderr.readline()
        command.send_signal(signal.SIGINT)
        assert "will not take effect" in command.stderr.read()
    engine.resume()
    eden("pause", proposed)
    assert not RunDirectory(proposed).state().purchases


def test_a_study_that_stays_open_follows_a_restored_backup_and_a_new_amendment(tmp_path):
    file = write_pathway(tmp_path, real_lab=True)
    original, study = file.read_text(), edentui.load_campaign(file).start(tmp_path / "run", **QUICK)
    backup = shutil.copytree(study.directory, tmp_path / "backup")
    for price in 11, 22:
        shutil.copytree(backup, study.directory, dirs_exist_ok=True)
        file.write_text(original.replace("product = { price = 100", f"product = {{ price = {price}"))
        with hold(RunDirectory(study.directory)) as held:
            handle(held, asks.Amend(str(file)))
        assert f"charged {price};" in study.tell("wild_type/product", {"time": [2, 4], "P": [1.0, 3.0]})
