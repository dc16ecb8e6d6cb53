"""Whether intervals and designs are right where subjects or days differ."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from benchmarks import cohorts
from benchmarks.cohorts import Study
from benchmarks.efficiencies import proposed
from engine.arrays import Floats
from engine.design.criteria.aim import Aim
from engine.design.criteria.linearisation import Linearisation
from engine.design.criteria.scales import PredictionScale
from engine.fit.posterior import Posterior
from engine.fit.prior import LN10
from engine.record.settings import Settings

STUDIES = (100, 40, 100, 30)  # of each kind, in the order of the table
MEMBERS = 1_000
# Relative standard errors in percent; those of the spreads and the noise are of their variances.
POPED = {
    "CL": 4.738,
    "V": 2.756,
    "ka": 13.926,
    "sd_CL": 25.627,
    "sd_V": 30.344,
    "sd_ka": 25.777,
    "error": 11.171,
}
BEST_TIMES = np.array([0.66, *[5.77] * 4, *[101.9] * 3])


def coverage(make: Callable[[int], Study], truth: Mapping[str, float], studies: int) -> str:
    summaries = [make(seed).fit(seed, MEMBERS) for seed in range(studies)]
    held = {
        name: np.mean(
            [low <= value <= high for low, high in (each["interval90"][name] for each in summaries)]
        )
        for name, value in truth.items()
    }
    converged = sum(bool((each["diagnostics"] or {}).get("converged")) for each in summaries)
    shares = ", ".join(f"{name} {share:.0%}" for name, share in held.items())
    return f"{np.mean([*held.values()]):.1%} | {shares} | {converged} of {studies}"


def standard_errors() -> dict[str, float]:
    """Ours for PopED's design, as in POPED."""
    problem = cohorts.local_design(f"times = {cohorts.TIMES.tolist()}", 0).load().problem
    posterior, truth = Posterior(problem, []), cohorts.WARFARIN_TRUTH | {"error": 0.1}
    members = np.tile([truth[name] for name in posterior.names], (8, 1))
    linear = Linearisation(posterior, members, Aim(), PredictionScale(posterior, members, Aim()))
    rows = linear.rows(problem.experiments["oral/cohort"].series)
    errors = 100 * LN10 * np.sqrt(np.diag(np.linalg.inv(linear.information([*rows.values()], [*rows])[0])))
    return {
        name: error * (1 if name in cohorts.TYPICAL else 2)
        for name, error in zip(posterior.names, errors, strict=True)
    }


def chosen_times(seed: int, log10_sd: float) -> Floats:
    study = cohorts.local_design("times = { start = 0, stop = 120 }, choose_times = 8", 0.25)
    study = replace(study, campaign=study.campaign.replace("log10_sd = 0.02", f"log10_sd = {log10_sd}"))
    (option,) = proposed(study.load(), Settings(seed, reward="information"))
    return np.array(option["settings"]["times"])


def efficiency(times: Floats) -> float:
    ours, best = (
        np.linalg.slogdet(cohorts.first_order_information(each, 0.25))[1] for each in (times, BEST_TIMES)
    )
    return float(np.exp((ours - best) / 8))


def _efficiencies(log10_sd: float, seeds: int) -> list[str]:
    return [f"{efficiency(chosen_times(seed, log10_sd)):.3f}" for seed in range(seeds)]


def measure(quick: bool) -> str:
    decay = {"x": 10.0, "k": 0.3}
    cases = {
        "Warfarin, 32 subjects with 8 samples": (
            lambda seed: cohorts.warfarin(32, 8, seed),
            cohorts.WARFARIN_TRUTH,
        ),
        "Warfarin, 60 subjects with 3 samples": (
            lambda seed: cohorts.warfarin(60, 3, seed),
            cohorts.WARFARIN_TRUTH,
        ),
        "Six days, with a gain in the campaign": (
            lambda seed: cohorts.days(6, seed, True),
            decay | {"sd_gain": 0.02},
        ),
        "Four days, with none": (lambda seed: cohorts.days(4, seed, False), decay),
    }
    rows = "\n".join(
        f"| {name} | {coverage(*case, 3 if quick else studies)} |"
        for (name, case), studies in zip(cases.items(), STUDIES, strict=True)
    )
    ours = standard_errors()
    designs = "\n".join(
        f"| {log10_sd} | {' | '.join(_efficiencies(log10_sd, 1 if quick else 3))} |"
        for log10_sd in (0.02, 0.1)
    )
    return f"""## Subjects and days that differ

How often 90% intervals hold the truth, in as many simulated studies as the last column says, with {MEMBERS:,}
members and the default priors of the spreads. The target is 85–95%.
Chance alone moves one unknown's share by about 3 points in 100 studies, and 5 in 40.
Closed forms simulate the data. A day is 40 readings of a decay, with a gain that is off by 2%.

| Studies | Held | By unknown | Converged |
|---|--:|---|--:|
{rows}

Relative standard errors for the warfarin design of Nyberg et al. (2015), in percent. Those of the spreads and
the noise are of their variances. The target is within 10%.

| | {" | ".join(POPED)} |
|---|{"--:|" * len(POPED)}
| PopED | {" | ".join(f"{error:.2f}" for error in POPED.values())} |
| Ours | {" | ".join(f"{ours[name]:.2f}" for name in POPED)} |

With an additive variance of 0.25 too, and `--reward information`: the D-efficiency of the eight times
proposed, against the best known. The target is 1.
The judge is a first-order matrix in NumPy at the true values.

| Width of the priors, in decades | Seed 0 | Seed 1 | Seed 2 |
|---|--:|--:|--:|
{designs}
"""
