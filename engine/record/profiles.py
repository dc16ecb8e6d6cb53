"""Profile likelihoods as they are printed, and as a run keeps them for its report."""

import json
from typing import TypedDict

from engine.record.events import Fitted
from engine.record.run import RunDirectory

PROFILES = "profiles.json"
LEVEL_95 = 1.9207  # half the 95% point of χ² with one degree of freedom


class ProfileReport(TypedDict):
    values: list[float]
    nllh: list[float]
    interval95: list[float | None]  # None for a side that the data leave open
    best: float
    log: bool


def rise(profile: ProfileReport) -> list[float]:
    """The negative log-likelihood above its least."""
    least = min(profile["nllh"])
    return [nllh - least for nllh in profile["nllh"]]


def stored_profiles(run: RunDirectory, fit: Fitted) -> dict[str, ProfileReport]:
    """By unknown. Those of another fit do not count, and a file that is lost can be computed again."""
    try:
        stored = json.loads(run.folder.read(PROFILES))
    except (FileNotFoundError, ValueError):
        return {}
    return stored["profiles"] if stored["fit"] == fit.beliefs else {}


def store_profiles(run: RunDirectory, fit: Fitted, profiles: dict[str, ProfileReport]) -> None:
    stored = {"fit": fit.beliefs, "profiles": stored_profiles(run, fit) | profiles}
    run.folder.write(PROFILES, json.dumps(stored).encode())
