"""Makes a run's directory, or checks that an existing one is the run that was asked for."""

import secrets
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.lab.simulated import SimulatedLab
from engine.problem.campaign import Campaign, save_campaign
from engine.record.events import Started
from engine.record.folder import DRAFT, Folder
from engine.record.journal import JOURNAL, encode
from engine.record.lock import LOCK, BusyError, Lock
from engine.record.run import MARKER, MenuItem, RunDirectory, write_marker
from engine.record.settings import Settings
from engine.record.state import RunState
from engine.workers.cores import usable_cores

_PATIENCE_SECONDS = 60.0  # with another start on the same directory


def check_start(campaign: Campaign) -> None:
    """Refuses what loading cannot see, before anything is made."""
    if campaign.simulated:
        SimulatedLab(campaign, seed=0).check()


def begin(path: Path, campaign: Campaign, settings: Mapping[str, Any], simulated: bool) -> RunDirectory:
    """`settings` are the checked ones that were given. An existing run is left as it is."""
    run, lock = begin_locked(path, campaign, settings, simulated)
    if lock:
        lock.release()
    return run


def begin_locked(
    path: Path, campaign: Campaign, settings: Mapping[str, Any], simulated: bool
) -> tuple[RunDirectory, Lock | None]:
    """A new run comes with its lock, so that it does not show as interrupted before its engine is up."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (path / JOURNAL).exists():
        try:
            if lock := _create(path, campaign, settings, simulated):
                return RunDirectory(path), lock
        except BusyError:
            if time.monotonic() > deadline:
                raise
    run = RunDirectory(path)
    state = run.state()
    if campaign.fingerprint not in state.fingerprints:
        raise InputError(
            f"{path} is a run of a different campaign ('{state.title}'), or its files have changed. "
            "Give another directory for a new run, or bring the changes in with `eden amend`."
        )
    _refuse_what_would_be_ignored(path, state, settings)
    return run, None


def _refuse_what_would_be_ignored(path: Path, state: RunState, settings: Mapping[str, Any]) -> None:
    """The command that started a run still fits it, whatever was set in between."""
    started = state.events[0]
    assert isinstance(started, Started)
    fixed = settings.keys() - {"workers", "approve"} if state.ended else settings.keys() & {"seed"}
    for name in sorted(fixed):
        current = getattr(state.settings, name)
        if settings[name] not in (current, started.settings.get(name)):
            raise InputError(f"{path} was run with {name}={current}. Give another directory for a new run.")


def _create(path: Path, campaign: Campaign, given: Mapping[str, Any], simulated: bool) -> Lock | None:
    """The journal comes last, so a start that was cut short is simply made again."""
    settings = Settings(**{"seed": secrets.randbelow(10**6), "workers": usable_cores(), **given})
    _claim(path)
    folder = Folder(path)
    lock = Lock(folder)
    with ExitStack() as unless_made:
        unless_made.callback(lock.release)
        if (path / JOURNAL).exists():
            return None
        path.chmod(0o700)
        write_marker(folder)
        started = Started(
            campaign.problem.title,
            campaign.fingerprint,
            *keep_campaign(RunDirectory(path), campaign, "campaign"),
            campaign.problem.budget,
            asdict(settings),
            simulated,
            at=round(time.time(), 3),
        )
        folder.write(JOURNAL, encode(started, 1))
        unless_made.pop_all()
    return lock


def _claim(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, not a directory for a run.")
    path.mkdir(0o700, parents=True, exist_ok=True)
    present = {entry.name for entry in path.iterdir() if not entry.name.startswith(DRAFT)} - {LOCK}
    if MARKER in present:
        RunDirectory(path)  # refuses a newer format
        present -= {MARKER, "campaign", "store"}
    if present and not (path / JOURNAL).exists():
        raise InputError(
            f"{path} holds '{min(present)}' but no {JOURNAL}. A run needs a new or empty directory."
        )


def keep_campaign(run: RunDirectory, campaign: Campaign, folder: str) -> tuple[str, str]:
    """Copies it into the run. Gives the folder, and the stored menu."""
    with tempfile.TemporaryDirectory() as scratch:
        save_campaign(campaign, Path(scratch, folder))
        run.folder.copy_in(Path(scratch, folder), folder)
    menu = []
    for experiment in campaign.problem.experiments.values():
        menu.append(MenuItem(id=experiment.id, description=experiment.description, price=experiment.price))
        if experiment.free:
            menu[-1]["settings"] = [setting.name for setting in experiment.free]
    return folder, run.store_json(menu)
