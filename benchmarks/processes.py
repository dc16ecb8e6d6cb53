"""Real `eden` processes on a small campaign, for the fault harness, the timings and the tests."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from campaigns.catalogue import locate
from engine.record.run import RESULT, RunDirectory, Snapshot

EDEN = str(Path(sys.executable).with_name("eden"))
QUICK = {"seed": 5, "workers": 1, "version_space": 100, "walks": 100}


def options(**settings: Any) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in (QUICK | settings).items()]


def eden(*arguments: object, expect: int = 0, **popen: Any) -> subprocess.CompletedProcess[str]:
    command = [EDEN, *map(str, arguments)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **popen)
    assert done.returncode == expect, f"{command} ended with {done.returncode}:\n{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done


def write_pathway(folder: Path, budget: float = 700, real_lab: bool = False) -> Path:
    source = locate("pathway")
    text = source.read_text().replace("budget = 1500", f"budget = {budget}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.ant").write_bytes(source.with_name("model.ant").read_bytes())
    (folder / "campaign.toml").write_text(text.partition("[simulated_lab]")[0] if real_lab else text)
    return folder / "campaign.toml"


def until(condition: Callable[[], Any], seconds: float = 200.0) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.03)
    return found


def wait_for(path: Path, wanted: str | Callable[[Snapshot], Any]) -> Snapshot:
    """Until the run has this status, or meets this condition."""
    until((path / "journal.jsonl").exists)
    run = RunDirectory(path)
    journal = run.journal()

    def look() -> Snapshot | None:
        snapshot = run.snapshot(journal)
        if snapshot.status == wanted if isinstance(wanted, str) else wanted(snapshot):
            return snapshot
        assert snapshot.status != "failed", snapshot.state.failure
        return None

    return until(look)


def family(path: Path) -> list[psutil.Process]:
    """The run's engine and then its workers, or nothing."""
    engine = RunDirectory(path).engine()
    with suppress(psutil.NoSuchProcess):
        if engine and engine.pid:
            process = psutil.Process(engine.pid)
            return [process, *process.children(recursive=True)]
    return []


def are_gone(processes: Iterable[psutil.Process]) -> bool:
    def is_gone(process: psutil.Process) -> bool:
        try:
            # A process shows as a zombie while its other threads, and so its files, are still going.
            is_zombie = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
            return is_zombie or not process.is_running()
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


def kill_engine(path: Path) -> None:
    """Its workers must go by themselves."""
    processes = family(path)
    with suppress(psutil.NoSuchProcess):
        for engine in processes[:1]:
            engine.kill()
    until(lambda: are_gone(processes), 60)


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def outcome(path: Path) -> tuple[Any, ...]:
    """All that two plays of one campaign must share: every belief, search and result, and the last files."""
    state = RunDirectory(path).state()
    return (
        [(fit.beliefs, fit.summary) for fit in state.fits],
        [search.offers for search in state.searches],
        [(purchase.name, purchase.cost, purchase.readings) for purchase in state.purchases],
        (path / RESULT).read_text(),
        (path / "version_space.csv").read_text(),
    )
