"""Runs that release 0.1.0 wrote. Those in `format-1-varied` have:

- `chain`: a batch, chosen times, a correction, a retraction and an amendment;
- `pooled`: subjects that were pooled and columns that were ignored, in a result and in `data`;
- `petab`: a prediction that a new campaign would have to give a condition;
- `invalid`: a model with two initial assignments to one state, which is now refused.
"""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from edentui.cli.main import eden
from edentui.dashboard.view import Watcher
from engine.desk.handlers import handle
from engine.desk.held import hold
from engine.errors import InputError
from engine.link import protocol as asks
from engine.link.address import new_address
from engine.link.client import Follower, send
from engine.loop.loop import Loop
from engine.loop.rounds import Rounds
from engine.record.lock import Lock
from engine.record.result import result_of
from engine.record.run import FORMAT, RunDirectory

STORED = Path(__file__).with_name("stored")
OLD = {path.name: path for path in sorted(STORED.glob("format-1*/*"))}


def copy_of(name, folder):
    return RunDirectory(shutil.copytree(OLD[name], folder / name))


def contents(path):
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def ask(run, request):
    with hold(run) as held:
        return handle(held, request)


def work(run):
    with hold(run) as held, closing(Rounds()) as rounds:
        Loop(held, rounds, lambda progress: None).run(lambda state: not state.has_work)
    return run.state()


@pytest.mark.parametrize("name", OLD)
def test_an_old_run_is_watched_and_reported_whole_with_nothing_written(name, tmp_path):
    run = copy_of(name, tmp_path)
    for arguments in (
        ["status"],
        ["status", "--json"],
        ["report", "--output", str(tmp_path / "report.html")],
    ):
        done = CliRunner().invoke(eden, [*arguments, str(run.path)])
        assert done.exit_code == 0, done.output
    with closing(Follower(run)) as follower:
        state = Watcher(run, follower.poll).view.state
    for fit in state.fits:
        assert run.curves(fit) and run.version_space(fit)[0] == list(run.summary(fit)["estimate"])
    stored, now = json.loads((run.path / "result.json").read_text()), result_of(run, state)
    assert all(now[key] == stored[key] for key in ("estimate", "interval90", "experiments", "spent"))
    assert contents(run.path) == contents(OLD[name])


@pytest.mark.parametrize("name", ["chain", "pooled", "petab"])
def test_an_old_run_searches_with_its_belief_and_fits_from_it(name, tmp_path):
    run = copy_of(name, tmp_path)
    before = run.state()
    ask(run, asks.Reject(before.proposals[0].id))
    searched = work(run)
    assert searched.round == before.round and searched.proposals

    ask(run, asks.Set({"version_space": 40}))
    fitted = work(run)
    assert (fitted.round, fitted.purchases, fitted.prices) == (
        before.round + 1,
        before.purchases,
        before.prices,
    )
    measured = [{c.source for c in run.curves(s.fits[-1]) if c.kind == "measured"} for s in (before, fitted)]
    assert measured[0] == measured[1]
    old, new = contents(OLD[name]), contents(run.path)
    assert new["journal.jsonl"].startswith(old["journal.jsonl"])
    assert all(new[file] == old[file] for file in old if "/" in file)


def test_a_campaign_that_no_longer_loads_is_mended_by_an_amendment(tmp_path):
    run = copy_of("invalid", tmp_path)
    before = run.state()
    with pytest.raises(InputError, match=r"no longer loads.*model.xml.*`eden amend`"):
        ask(run, asks.Approve(before.proposals[0].id))
    file = shutil.copytree(run.path / "campaign/files", tmp_path / "mine") / "campaign.toml"
    model, mended = file.with_name("model.xml"), file.read_text()
    model.write_text("\n".join(line for line in model.read_text().split("\n") if "<cn>1</cn>" not in line))

    file.write_text(mended.replace("assays.course", "assays.renamed"))
    with pytest.raises(InputError, match=r"does not fit this run.*wild_type/course"):
        ask(run, asks.Amend(str(file)))
    file.write_text(mended)
    ask(run, asks.Amend(str(file)))
    after = work(run)
    assert (after.round, after.purchases, after.left) == (before.round + 1, before.purchases, before.left)


# It asks for a new budget, and is killed as soon as a system call has changed the run's files so many times.
KILLED = """
import io, os, signal, sys
from engine.desk.handlers import handle
from engine.desk.held import hold
from engine.link.protocol import Budget
from engine.record.run import RunDirectory

run, changes, seen = RunDirectory(sys.argv[1]), int(sys.argv[2]), []

def look(frame, event, function):
    owner = getattr(function, "__self__", None)
    if event == "c_return" and (owner is sys.modules[os.name] or isinstance(owner, io.IOBase)):
        now = {file.name: file.read_bytes() for file in run.path.iterdir() if file.is_file()}
        if now not in seen:
            seen.append(now)
        if len(seen) > changes:
            os.kill(os.getpid(), signal.SIGKILL)

sys.setprofile(look)
with hold(run) as held:
    handle(held, Budget(900))
"""


def test_a_kill_at_any_file_operation_of_the_upgrade_leaves_a_run_that_goes_on(tmp_path):
    outcomes, purchases = [], RunDirectory(OLD["chain"]).state().purchases
    for changes in itertools.count():
        path = copy_of("chain", tmp_path / str(changes)).path
        status = subprocess.run([sys.executable, "-c", KILLED, path, str(changes)]).returncode
        if status == 0:
            break
        assert status == -signal.SIGKILL
        killed = RunDirectory(path)
        outcomes.append((killed.format, killed.state().budget))
        ask(killed, asks.Budget(1000))
        assert (killed.state().budget, killed.state().purchases) == (1000, purchases)
        assert RunDirectory(killed.path).format == FORMAT
    # The marker comes first, so that 0.1.0 refuses the run before it could meet a new record.
    assert list(dict.fromkeys(outcomes)) == [(1, 800), (FORMAT, 800), (FORMAT, 900)]


def test_an_engine_of_the_old_release_is_named_and_gets_no_request(tmp_path):
    run = copy_of("pooled", tmp_path)
    lock = Lock(run.folder)
    address = new_address(run.folder)

    def refuse_once():
        connection, _ = listener.accept()
        with connection:
            heard = json.loads(connection.recv(1000))
            connection.sendall(b'{"refused":"The engine speaks protocol 1, and this client another."}\n')
        return heard["request"]

    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor(1) as engine:
        listener.bind(str(address))
        listener.listen()
        lock.sign(str(address))
        heard = engine.submit(refuse_once)
        try:
            with pytest.raises(InputError, match=f"another release.*`kill {os.getpid()}`"):
                send(run, asks.Approve("p1"))
        finally:
            lock.release()
            address.unlink()
    assert heard.result() == "Ping"
