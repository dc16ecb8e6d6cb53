"""Many simulated campaigns side by side, and the statistics to compare them."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.play import fisher_greedy, play
from engine.problem.campaign import load_campaign
from engine.record.settings import Settings
from engine.workers.cores import usable_cores


@dataclass(frozen=True)
class Trial:
    campaign: Path
    settings: Settings
    truth_decades: float = 0.0  # the truth is moved by up to this much, by the seed
    by_fisher: bool = False  # buy greedily by the linear value alone


@dataclass(frozen=True)
class Outcome:
    scores: tuple[float, float]  # D_param and D_pred
    covered: list[bool]
    spread: float  # the members' D_param at the end
    gains: list[tuple[float, float]]  # shown and realised, for purchases made one at a time
    bought: list[str]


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
    played = play(campaign, trial.settings, *[fisher_greedy] * trial.by_fisher)
    realised = 1 - np.divide(played.spreads[1:], played.spreads[:-1])
    gains = list(zip(played.shown, realised.tolist(), strict=True)) if trial.settings.batch == 1 else []
    return Outcome((played.d_param, played.d_pred), played.covered, played.spreads[-1], gains, played.bought)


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


def ratio(above: Sequence[float | None], below: Sequence[float | None]) -> str:
    """The geometric mean of the ratios seed by seed, with its 95% interval."""
    if None in above:
        return "-"
    logs = np.log([top / bottom for top, bottom in zip(above, below, strict=False)])
    return _bootstrapped(logs, lambda x, axis: np.exp(x.mean(axis)), ".2f")


def ratios(above: Sequence[Outcome], below: Sequence[Outcome]) -> str:
    """Two table cells: for D_param and for D_pred."""
    return " | ".join(ratio([o.scores[k] for o in above], [o.scores[k] for o in below]) for k in (0, 1))


def coverage(outcomes: Sequence[Outcome]) -> str:
    return f"{np.mean([held for outcome in outcomes for held in outcome.covered]):.0%}"
