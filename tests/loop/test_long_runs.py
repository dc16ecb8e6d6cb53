import json
import os
import resource
import signal
import socket
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest

from benchmarks.faults import Saboteur, play
from benchmarks.processes import (
    EDEN,
    are_gone,
    cpu_seconds,
    eden,
    family,
    kill_engine,
    options,
    outcome,
    until,
    wait_for,
)
from engine.errors import InputError
from engine.limits import MESSAGE_BYTES
from engine.link import protocol as asks
from engine.link.client import Follower, send
from engine.record.run import RunDirectory

PAIR = "wild_type/pair:S+M"
ENDLESS = 10**11  # walks


def searching(path):
    with closing(Follower(RunDirectory(path))) as follower:
        return until(lambda: (follower.poll().progress or {}).get("tree"))


@pytest.mark.parametrize("real_lab", [False, True])
def test_random_kills_of_engines_and_workers_do_not_change_the_campaign(tmp_path, real_lab):
    began = time.monotonic()
    undisturbed = play(tmp_path / "calm", real_lab, Saboteur(0, 0, 0), seed=3)
    saboteur = Saboteur(seed=1, kills=4, interval=(time.monotonic() - began) / 5)
    assert play(tmp_path / "rough", real_lab, saboteur, seed=3) == undisturbed
    assert saboteur.kills.total() >= 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_cut_short_and_moved_continues_as_the_same_campaign(calm, tmp_path, ending):
    campaign, undisturbed = calm
    path, moved = tmp_path / "run", tmp_path / "moved"
    command = [EDEN, "run", campaign, "--dir", path, "--approve", *options()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as engine:
        assert wait_for(path, "awaiting_approval").engine.pid == engine.pid
        send(RunDirectory(path), asks.Approve("p1"))
        wait_for(path, lambda snapshot: snapshot.state.results)
        engine.send_signal(ending)
        out, err = engine.communicate()
    assert (out, "Traceback" in err, RunDirectory(path).snapshot().status) == ("", False, "interrupted")
    path.rename(moved)
    eden("run", campaign, "--dir", moved, "--no-approve")
    assert outcome(moved) == outcome(undisturbed)


def test_two_starts_at_once_make_one_run_with_one_engine(calm, tmp_path):
    campaign, undisturbed = calm
    path = tmp_path / "run"
    with ThreadPoolExecutor() as threads:
        list(
            threads.map(
                lambda _: eden("run", campaign, "--dir", path, "--detach", "--approve", *options()), "ab"
            )
        )
    pid = wait_for(path, "awaiting_approval").engine.pid
    assert f"pid {pid}" in eden("run", campaign, "--dir", path, "--no-ui", expect=2).stderr
    path.rename(tmp_path / "moved")  # under the live engine
    eden("set", tmp_path / "moved", "approve=off")
    wait_for(tmp_path / "moved", "finished")
    assert outcome(tmp_path / "moved") == outcome(undisturbed)


def test_steering_a_search_in_progress_on_the_one_core_allowed(calm, tmp_path):
    path, core = tmp_path / "run", min(os.sched_getaffinity(0))
    pin = {"preexec_fn": lambda: os.sched_setaffinity(0, {core})}
    eden(
        "run",
        calm[0],
        "--dir",
        path,
        "--detach",
        "--version-space",
        100,
        "--walks",
        ENDLESS,
        "--approve",
        **pin,
    )
    run = RunDirectory(path)
    assert run.state().settings.workers == 1
    searching(path)
    send(run, asks.Set({"workers": 2}))
    until(lambda: len(family(path)) >= 3 and searching(path))
    processes = family(path)
    threads = [thread.id for process in processes for thread in process.threads()]
    assert len(processes) >= 3
    assert all(os.sched_getaffinity(thread) == {core} for thread in threads)
    assert all(process.environ()["OPENBLAS_NUM_THREADS"] == "1" for process in processes)

    eden("pause", path)
    time.sleep(1)
    before = cpu_seconds(processes)
    time.sleep(1)
    assert cpu_seconds(processes) - before < 0.05
    assert run.snapshot().status == "paused"
    eden("resume", path)
    processes[-1].kill()
    walked = searching(path)["walks"]
    until(lambda: searching(path)["walks"] > walked)
    eden("set", path, "walks=100", "horizon=1")
    assert wait_for(path, "awaiting_approval").state.settings.horizon == 1

    send(run, asks.Set({"walks": ENDLESS}))
    send(run, asks.Approve("p1"))
    wait_for(path, lambda snapshot: snapshot.status == "designing" and snapshot.state.round == 1)
    processes = family(path)
    send(run, asks.Pause())
    kill_engine(path)  # workers that are paused must not outlive it either
    assert run.snapshot().status == "interrupted"
    eden("stop", path)
    assert len(json.loads((path / "result.json").read_text())["experiments"]) == 1
    until(lambda: are_gone(processes))


@pytest.mark.parametrize("engine_is_up", [False, True])
def test_of_operators_who_approve_at_once_exactly_one_succeeds(proposed, engine_is_up):
    def approve(_):
        try:
            return send(RunDirectory(proposed), asks.Approve("p1")).message[:7]
        except InputError as error:
            return "refused" if "already been approved" in str(error) else error

    if engine_is_up:
        eden("resume", proposed)
    with ThreadPoolExecutor() as threads:
        assert sorted(threads.map(approve, range(3))) == ["Ordered", "refused", "refused"]
    assert len(RunDirectory(proposed).state().purchases) == 1


def test_an_acknowledged_result_survives_a_kill_straight_after(proposed, result_file):
    run = RunDirectory(proposed)
    send(run, asks.Submit(PAIR, str(result_file)))
    kill_engine(proposed)
    assert (run.snapshot().status, run.state().spent) == ("interrupted", 250)
    assert (proposed / run.state().results[0].original).read_bytes() == result_file.read_bytes()


def test_bad_clients_and_a_deleted_socket_do_not_stop_the_engine(proposed, result_file):
    eden("resume", proposed)
    run = RunDirectory(proposed)
    engine = run.engine()
    address = Path(engine.socket)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (address, address.parent)] == [0o600, 0o700]
    with ExitStack() as stack:

        def connect(sent):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(engine.socket)
            with suppress(ConnectionError):
                client.sendall(sent)
            return client

        for nonsense in (
            b"\xff\x00\n",
            b"[]\n",
            b'{"eden":2,"request":"Stop","fields":[1]}\n',
            b"x" * 2 * MESSAGE_BYTES,
        ):
            assert b"refused" in connect(nonsense).recv(1000)
        for _ in range(100):
            connect(b'{"eden"')
            connect(asks.hello(None))
        send(run, asks.Submit(PAIR, str(result_file)))
        wait_for(proposed, lambda snapshot: snapshot.state.round == 1)
        assert psutil.Process(engine.pid).num_fds() < 180
        address.unlink()
        eden("stop", proposed)
        assert run.snapshot().status == "stopped"
        until(lambda: run.engine() is None)
    assert not address.exists()
    assert "Traceback" not in (proposed / "engine.log").read_text()


def test_a_full_disk_refuses_a_result_and_ends_the_work_but_loses_nothing(calm, result_file, tmp_path):
    campaign, undisturbed = calm
    path = tmp_path / "run"
    eden("run", campaign, "--dir", path, "--detach", "--approve", *options())
    engine = psutil.Process(wait_for(path, "awaiting_approval").engine.pid)
    size, run = (path / "journal.jsonl").stat().st_size, RunDirectory(path)
    engine.rlimit(resource.RLIMIT_FSIZE, (size + 10, resource.RLIM_INFINITY))
    assert "Nothing was recorded" in eden("submit", path, PAIR, result_file, expect=1).stderr
    assert (run.snapshot().status, run.state().spent) == ("awaiting_approval", 0)
    engine.rlimit(resource.RLIMIT_FSIZE, (size + 2000, resource.RLIM_INFINITY))  # too little for a belief
    send(run, asks.Set({"approve": False}))
    until(lambda: are_gone([engine]))
    assert "File too large" in eden("status", path).stdout
    eden("resume", path)
    wait_for(path, "finished")
    assert outcome(path) == outcome(undisturbed)
    assert not list(path.rglob(".draft-*"))


def test_an_engine_that_has_waited_long_leaves_the_run_waiting(proposed):
    script = "import sys, engine.loop.background as b; b.LINGER_SECONDS = 1; b.main(sys.argv[1])"
    answer = subprocess.check_output(
        [sys.executable, "-c", script, proposed], input=asks.hello(asks.Resume())
    )
    snapshot = RunDirectory(proposed).snapshot()
    assert (asks.read_answer(answer).message, snapshot.status, snapshot.engine) == (
        "Resumed.",
        "awaiting_approval",
        None,
    )


def test_a_read_only_run_is_shown_but_takes_no_request(proposed):
    # Without this capability even root obeys the permissions.
    plain_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    entries = [proposed, *proposed.rglob("*")]
    for entry in entries:
        entry.chmod(0o500)
    shown = subprocess.run([*plain_user, EDEN, "status", proposed], capture_output=True, text=True)
    asked = subprocess.run([*plain_user, EDEN, "approve", proposed, "p1"], capture_output=True, text=True)
    for entry in entries:
        entry.chmod(0o700)
    assert (shown.returncode, "interrupted" in shown.stdout) == (0, True)
    assert (asked.returncode, "Nothing was changed" in asked.stderr) == (1, True)
    assert not RunDirectory(proposed).state().purchases
