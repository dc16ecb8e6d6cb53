"""Many simulated campaigns side by side, and the statistics to compare them.

`benchmarks.outcomes` says how to stop and resume a study. Also in the environment:

| Variable | Meaning |
|---|---|
| SEEDS | A smaller study. |
| RELEASE | The folder that has the source of version 0.1.0, to compare with. |
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np

from benchmarks.outcomes import kept_outcomes
from benchmarks.play import fisher_greedy, knowing_the_truth, play
from engine.design.advise import advise
from engine.problem.campaign import Campaign, load_campaign
from engine.record.settings import Settings


@dataclass(frozen=True)
class Trial:
    campaign: Path
    settings: Settings
    truth_decades: float = 0.0  # the truth is moved by up to this much, by the seed
    buyer: str = "search"  # or "Fisher", "truth" or "release"


@dataclass(frozen=True)
class Outcome:
    scores: Sequence[float]  # D_param and D_pred
    covered: list[bool]
    spread: float | None  # the members' D_param at the end
    spread_pred: float | None  # and their D_pred
    gains: list[Sequence[float]]  # shown and realised, for purchases made one at a time
    bought: list[str]


def _outcome(trial: Trial) -> Outcome:
    campaign = load_campaign(trial.campaign)
    if trial.buyer == "release":
        return _of_release(trial, campaign)
    if trial.truth_decades:
        rng, truth = np.random.default_rng(trial.settings.seed), campaign.simulated.truth
        factors = 10 ** rng.uniform(-trial.truth_decades, trial.truth_decades, len(truth))
        moved = {
            unknown.name: float(
                np.clip(truth[unknown.name] * factor, 1.05 * unknown.lower, unknown.upper / 1.05)
            )
            for unknown, factor in zip(campaign.problem.unknowns, factors, strict=True)
        }
        campaign = replace(campaign, simulated=replace(campaign.simulated, truth=moved))
    buyers = {"search": advise, "Fisher": fisher_greedy, "truth": knowing_the_truth(campaign)}
    played = play(campaign, trial.settings, buyers[trial.buyer])
    gains = []
    if trial.buyer == "search" and trial.settings.batch == 1:
        realised = 1 - np.divide(played.spreads[1:], played.spreads[:-1])
        gains = list(zip(played.shown, realised.tolist(), strict=True))
    covered, spreads = list(map(bool, played.covered)), (played.spreads[-1], played.spread_pred)
    return Outcome((played.d_param, played.d_pred), covered, *spreads, gains, played.bought)


def _of_release(trial: Trial, campaign: Campaign) -> Outcome:
    """By its own command, with its own sampler and search."""
    settings, truth = trial.settings, campaign.simulated.truth
    options = f"--seed {settings.seed} --version-space {settings.version_space or 'auto'} --workers 1"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "edentui", "run", str(trial.campaign), "--json", *options.split()]
        environment = os.environ | {"PYTHONPATH": str(Path(os.environ["RELEASE"]).resolve())}
        ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    result = json.loads(ran.stdout)
    covered = [low <= truth[name] <= high for name, (low, high) in result["interval90"].items()]
    scores = result["scores"]["d_param"], result["scores"]["d_pred"]
    return Outcome(scores, covered, None, None, [], [each["id"] for each in result["experiments"]])


def _outcome_as_json(trial: Trial) -> dict:
    return asdict(_outcome(trial))


def run_all(groups: dict[object, list[Trial]]) -> dict[object, list[Outcome]]:
    """The groups advance together. Each gets its outcomes up to the first that is missing."""

    def about(trial: Trial) -> str:
        return repr((trial.campaign.read_text(), trial.settings, trial.truth_decades, trial.buyer))

    turns = sorted(((k, trial) for own in groups.values() for k, trial in enumerate(own)), key=lambda t: t[0])
    done = kept_outcomes({about(trial): partial(_outcome_as_json, trial) for _, trial in turns})
    return {
        key: [Outcome(**done[each]) for each in takewhile(done.__contains__, map(about, trials))]
        for key, trials in groups.items()
    }


def seed_count(usual: int, quick: bool) -> int:
    return 1 if quick else int(os.environ.get("SEEDS", usual))


def _bootstrapped(values: np.ndarray, statistic: Callable[..., np.ndarray], digits: str) -> str:
    resampled = np.random.default_rng(0).choice(values, (4000, len(values)))
    low, high = np.quantile(statistic(resampled, axis=1), [0.025, 0.975])
    return f"{statistic(values, axis=0):{digits}} ({low:{digits}}–{high:{digits}})"


def medians(outcomes: Sequence[Outcome]) -> str:
    """Two table cells, with 95% intervals."""
    columns = np.array([outcome.scores for outcome in outcomes]).T
    return " | ".join(_bootstrapped(column, np.median, ".4f") for column in columns)


def ratio(above: Sequence[float | None], below: Sequence[float | None]) -> str:
    """The geometric mean of the ratios seed by seed, with its 95% interval."""
    if not (above and below) or None in [*above, *below]:
        return "-"
    logs = np.log([top / bottom for top, bottom in zip(above, below, strict=False)])
    return _bootstrapped(logs, lambda x, axis: np.exp(x.mean(axis)), ".2f")


def ratios(above: Sequence[Outcome], below: Sequence[Outcome]) -> str:
    """Two table cells: for D_param and for D_pred."""
    return " | ".join(ratio([o.scores[k] for o in above], [o.scores[k] for o in below]) for k in (0, 1))


def coverage(outcomes: Sequence[Outcome]) -> str:
    return f"{np.mean([held for outcome in outcomes for held in outcome.covered]):.0%}"
