"""Disturbs campaigns at random moments, and compares each with the undisturbed one."""

import random
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.processes import (
    are_gone,
    eden,
    family,
    kill_engine,
    options,
    outcome,
    until,
    wait_for,
    write_pathway,
)
from engine.lab.simulated import SimulatedLab
from engine.link.client import send
from engine.link.protocol import Approve, Resume, Submit
from engine.problem.campaign import load_campaign
from engine.problem.menu import find_experiment
from engine.record.lock import LOCK
from engine.record.run import RunDirectory


@contextmanager
def _held_still(path: Path) -> Iterator[None]:
    """A copy is then of one moment."""
    engines = family(path)[:1]
    for engine in engines:
        with suppress(psutil.NoSuchProcess):
            engine.suspend()
            until(lambda: engine.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE))  # noqa: B023
    try:
        yield
    finally:
        for engine in engines:
            with suppress(psutil.NoSuchProcess):
                engine.resume()


class Saboteur:
    """Kills a run's engine or a worker, deletes its lock, or copies a backup over it. It strikes on average
    once in `interval` seconds of the run's work."""

    def __init__(self, seed: int, kills: int, interval: float) -> None:
        self.kills: Counter[str] = Counter()
        self.left = kills
        self._rng, self._interval = random.Random(seed), interval

    def harass(self, path: Path) -> None:
        """Until the run waits or ends."""
        while self.left:
            moment = time.monotonic() + self._rng.uniform(0, 2 * self._interval)
            if not wait_for(
                path, lambda s, at=moment: not s.state.has_work or time.monotonic() > at
            ).state.has_work:
                break
            workers = family(path)[1:]
            fault = self._rng.choice(["engine", "engine", "worker", "worker", "lock", "backup"])
            if fault == "lock":
                self._delete_lock(path)
            elif fault == "backup":
                self._restore_backup(path)
            elif fault == "worker" and workers:
                with suppress(psutil.NoSuchProcess):
                    self._rng.choice(workers).kill()
                self._count("worker")
            else:
                self._kill_engine(path)
        wait_for(path, lambda snapshot: not snapshot.state.has_work)

    def after_acknowledgement(self, path: Path) -> None:
        if self.left and self._rng.random() < 0.5:
            self._kill_engine(path)

    def _kill_engine(self, path: Path) -> None:
        kill_engine(path)
        self._count("engine")
        send(RunDirectory(path), Resume())

    def _delete_lock(self, path: Path) -> None:
        """A second engine starts while the first still works."""
        first = family(path)
        (path / LOCK).unlink()
        self._count("lock")
        send(RunDirectory(path), Resume())
        until(lambda: are_gone(first), 60)

    def _restore_backup(self, path: Path) -> None:
        """Only the engine's own work lies between the copies, so it must come out the same again."""
        with tempfile.TemporaryDirectory() as backup:
            with _held_still(path):
                shutil.copytree(path, backup, dirs_exist_ok=True)
            time.sleep(self._rng.uniform(0, 2 * self._interval))
            with _held_still(path):
                shutil.copytree(backup, path, dirs_exist_ok=True)
        self._count("backup")
        send(RunDirectory(path), Resume())

    def _count(self, victim: str) -> None:
        self.kills[victim] += 1
        self.left -= 1


def play(path: Path, real_lab: bool, saboteur: Saboteur, seed: int) -> tuple:
    """A real lab's results are simulated here, and handed in twice as a nervous user would."""
    simulated = load_campaign(write_pathway(path.with_name(f"{path.name}-truth")))
    campaign = write_pathway(path.with_name(f"{path.name}-campaign"), real_lab=real_lab)
    eden("run", campaign, "--dir", path, "--detach", *options(seed=seed, workers=2))
    run = RunDirectory(path)
    try:
        saboteur.harass(path)
        while not (state := run.state()).ended:
            assert state.proposals, f"{state.phase}: {state.failure}"
            proposal = state.proposals[0]
            send(run, Approve(proposal.id))
            saboteur.after_acknowledgement(path)
            readings = SimulatedLab(simulated, seed).run(
                find_experiment(simulated.problem, proposal.experiment), 0
            )
            file = campaign.with_name("result.csv")
            columns = readings.to_table()
            file.write_text(
                "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)])
            )
            send(run, Submit(proposal.experiment, str(file)))
            saboteur.after_acknowledgement(path)
            assert run.state().results[-1].experiment == proposal.experiment, (
                "an acknowledged result was lost"
            )
            send(run, Submit(proposal.experiment, str(file)))
            saboteur.harass(path)
        last = family(path)
        until(lambda: are_gone(last), 60)
    finally:
        kill_engine(path)
    return outcome(path)


def measure(quick: bool) -> str:
    wanted, kills, campaigns, differing = 10 if quick else 200, Counter(), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        while kills.total() < wanted:
            real_lab, began = bool(campaigns % 2), time.monotonic()
            calm = play(Path(scratch, f"calm{campaigns}"), real_lab, Saboteur(0, 0, 0), seed=campaigns)
            saboteur = Saboteur(campaigns, min(25, wanted - kills.total()), (time.monotonic() - began) / 4)
            differing += play(Path(scratch, f"rough{campaigns}"), real_lab, saboteur, seed=campaigns) != calm
            kills += saboteur.kills
            campaigns += 1
    return f"""## Faults

The `pathway` campaign on two workers, with a simulated and a real lab in turn. Its engine or a worker gets
`kill -9` at seeded random moments, and straight after approvals and results; a killed engine is resumed.
At other moments its lock is deleted and a second engine started, or an earlier backup is copied over the run.
Every belief, proposal, charge and the last result are compared with an undisturbed run. A lost result or a
process left behind ends the benchmark.

| What | Measured | Target |
|---|---|---|
| Faults | {kills.total()} | 200 |
| Engines and workers killed | {kills["engine"]} and {kills["worker"]} | |
| Locks deleted, and backups restored | {kills["lock"]} and {kills["backup"]} | |
| Campaigns that differ from the undisturbed one | {differing} of {campaigns} | 0 |
"""
