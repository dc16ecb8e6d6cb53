"""Many simulated campaigns side by side, and the statistics to compare them."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.play import play
from engine.problem.campaign import load_campaign
from engine.record.settings import Settings
from engine.workers.cores import usable_cores


@dataclass(frozen=True)
class Trial:
    campaign: Path
    settings: Settings
    truth_decades: float = 0.0  # the truth is moved by up to this much, by the seed


@dataclass(frozen=True)
class Outcome:
    scores: tuple[float, float]  # D_param and D_pred
    covered: list[bool]


def _outcome(trial: Trial) -> Outcome:
    campaign = load_campaign(trial.campaign)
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
    played = play(campaign, trial.settings)
    return Outcome((played.d_param, played.d_pred), played.covered)


def run_all(groups: dict[object, list[Trial]]) -> dict[object, list[Outcome]]:
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        started = {key: [pool.submit(_outcome, trial) for trial in trials] for key, trials in groups.items()}
        return {key: [each.result() for each in futures] for key, futures in started.items()}


def _bootstrapped(values: np.ndarray, statistic: Callable[..., np.ndarray], digits: str) -> str:
    resampled = np.random.default_rng(0).choice(values, (4000, len(values)))
    low, high = np.quantile(statistic(resampled, axis=1), [0.025, 0.975])
    return f"{statistic(values, axis=0):{digits}} ({low:{digits}}–{high:{digits}})"


def medians(outcomes: Sequence[Outcome]) -> str:
    """Two table cells, with 95% intervals."""
    columns = np.array([outcome.scores for outcome in outcomes]).T
    return " | ".join(_bootstrapped(column, np.median, ".4f") for column in columns)


def ratios(above: Sequence[Outcome], below: Sequence[Outcome]) -> str:
    """Two table cells: geometric means of the ratios seed by seed, with 95% intervals."""
    count = min(len(above), len(below))
    top, bottom = (np.array([outcome.scores for outcome in side[:count]]) for side in (above, below))
    columns = np.log(top / bottom).T
    return " | ".join(
        _bootstrapped(column, lambda x, axis: np.exp(x.mean(axis)), ".2f") for column in columns
    )


def coverage(outcomes: Sequence[Outcome]) -> str:
    return f"{np.mean([held for outcome in outcomes for held in outcome.covered]):.0%}"
