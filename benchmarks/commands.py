"""How quickly the commands answer."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.processes import (
    EDEN,
    cpu_seconds,
    eden,
    family,
    kill_engine,
    options,
    wait_for,
    write_pathway,
)
from engine.link.client import send
from engine.link.protocol import Pause, Resume
from engine.record import events as ev
from engine.record.run import RunDirectory

_GLANCE_SECONDS = 0.05


def _seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def _first_progress(scratch: Path) -> float:
    """Python's bytecode cache is empty too."""
    empty = {name: str(scratch / name) for name in ("EDEN_CACHE_DIR", "PYTHONPYCACHEPREFIX")}
    command = [EDEN, "run", "dream7", "--no-ui", "--dir", scratch / "cold"]
    began = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=os.environ | empty) as process:
        assert process.stderr and process.stderr.readline().startswith(b"Loading")
        seconds = time.perf_counter() - began
        process.kill()
    return seconds


def _pause_seconds(path: Path) -> float:
    """From the request to the end of the last glance in which the engine or a worker computed."""
    run, began = RunDirectory(path), time.perf_counter()
    send(run, Pause())
    processes, busy_until = family(path), time.perf_counter()
    while time.perf_counter() - busy_until < 1:
        before = cpu_seconds(processes)
        time.sleep(_GLANCE_SECONDS)
        if cpu_seconds(processes) - before > 0.3 * _GLANCE_SECONDS:
            busy_until = time.perf_counter()
    send(run, Resume())
    return busy_until - began


def _pauses(path: Path, count: int) -> list[float]:
    eden("run", "dream7", "--dir", path, "--detach", "--seed", 1, "--workers", 2)
    try:
        wait_for(path, lambda snapshot: snapshot.state.results)
        pauses = []
        for delay in np.random.default_rng(1).uniform(0.2, 1.2, count):
            time.sleep(delay)
            pauses.append(_pause_seconds(path))
        return pauses
    finally:
        kill_engine(path)


def lengthen(source: Path, path: Path, rounds: int) -> None:
    """Repeats the records of the source's first round."""
    run = RunDirectory(shutil.copytree(source, path))
    journal = run.journal()
    first = {type(event): event for event in reversed(journal.state.events)}
    proposed, received, fitted = first[ev.Proposed], first[ev.Received], first[ev.Fitted]
    journal.append(ev.BudgetSet(1e9))
    for number in range(len(journal.state.fits), rounds + 1):
        offer = {**proposed.offers[0], "id": f"q{number}"}
        journal.append(replace(proposed, offers=[offer]))
        journal.append(ev.Approved(offer["id"], offer["experiment"], offer["price"]))
        journal.append(replace(received, name=f"result {number}", proposal=offer["id"]))
        journal.append(replace(fitted, round=number))


def _large_submit(scratch: Path) -> float:
    """With no engine up, so starting one is included."""
    path, file = scratch / "lab", scratch / "large.csv"
    eden("run", write_pathway(scratch / "campaign", real_lab=True), "--dir", path, "--detach", *options())
    kill_engine(path)
    table = np.column_stack(
        [np.linspace(0.1, 16, 50_000), np.random.default_rng(1).uniform(1, 9, (50_000, 2))]
    )
    np.savetxt(file, table, "%.6f", ",", header="time,S,M", comments="")
    try:
        return _seconds(lambda: eden("submit", path, "wild_type/pair:S+M", file))
    finally:
        kill_engine(path)


def measure(quick: bool) -> str:
    repeats = 3 if quick else 12
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        pauses = _pauses(scratch / "dream7", repeats)
        lengthen(scratch / "dream7", scratch / "long", 500)

        def median(*arguments: object) -> float:
            return statistics.median(_seconds(lambda: eden(*arguments)) for _ in range(repeats))

        rows = [
            ("`eden --help`", median("--help"), 0.3),
            ("`eden status`, 500 rounds", median("status", scratch / "long"), 0.3),
            ("`eden status --json`, 500 rounds", median("status", scratch / "long", "--json"), 0.3),
            (f"Pause until the cores are idle, slowest of {repeats}", max(pauses), 1),
            ("`eden submit` of 100,000 readings, with no engine up", _large_submit(scratch), 5),
            ("First line of `eden run dream7`, empty caches", _first_progress(scratch), 3),
        ]
    table = "\n".join(f"| {what} | {seconds:.2f} s | {target} s |" for what, seconds, target in rows)
    return f"""## Commands

Wall time of real processes; the first three are medians of {repeats}. The long run repeats the records of one
DREAM7 round, and the pauses fall at random moments of a DREAM7 campaign on two workers.

| What | Measured | Target |
|---|---|---|
{table}
"""
