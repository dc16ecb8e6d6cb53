"""Telling rival models apart: how often the verdict is right, what it costs, and when none is true.

The variable SEEDS in the environment sets the truths for each case. The targets need 100: about 45 minutes.
"""

import logging
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import optimize

import edentui
from benchmarks.rival_cases import CASES, Case
from benchmarks.rival_rules import RULES, play
from engine.arrays import Floats

TRUTHS, FULL_SIZE = 5, 100  # for each case: unless SEEDS is set, and for the targets
MEMBERS, WALKS = 400, 100
_WIDTHS_OFF = 3.0

logging.getLogger("edentui").setLevel(logging.ERROR)  # the free results were not on order


def lab(case: Case, means: Floats, trial: int) -> Callable[[int], Floats]:
    """Whoever buys an experiment for the n-th time gets the same result."""
    bought = Counter[int]()

    def measure(experiment: int) -> Floats:
        bought[experiment] += 1
        rng = np.random.default_rng([trial, experiment, bought[experiment]])
        return rng.normal(means[experiment], list(case.noise.values()))

    return measure


def draw(case: Case, trial: int) -> tuple[str, Floats, list[int]]:
    """The true model, by turns; its means, with values from the prior; and the free experiments."""
    rng, name = np.random.default_rng([trial, 7]), list(case.models)[trial % len(case.models)]
    values = np.exp(rng.uniform(*case.models[name].log_bounds))
    start = rng.choice(len(case.settings), case.start, replace=False).tolist()
    return name, case.models[name].means(values[None], case.settings)[0], start


def hand_in(study: edentui.Study, case: Case, experiment: int, measure: Callable, **options) -> None:
    readings = {name: [value] for name, value in zip(case.noise, measure(experiment).tolist(), strict=True)}
    study.tell(case.id_of(experiment), {"time": [case.time_of(experiment)], **readings}, **options)


def run(case: Case, means: Floats, start: list[int], trial: int, aim: str) -> dict:
    measure = lab(case, means, trial)
    with tempfile.TemporaryDirectory() as scratch:
        campaign = edentui.load_campaign(case.write(Path(scratch), case.budget, aim))
        with campaign.start(
            Path(scratch, "run"), seed=trial, workers=1, version_space=MEMBERS, walks=WALKS
        ) as study:
            for experiment in start:
                hand_in(study, case, experiment, measure, cost=0)
            while proposal := study.ask():
                hand_in(study, case, int(proposal.experiment.partition("/read")[2]), measure)
            return study.result()


def decide(case: Case, trial: int) -> dict[str, tuple[bool | None, float]]:
    """By policy: whether its verdict is right, and the money that it took. With no verdict, the budget."""
    truth, means, start = draw(case, trial)
    result = run(case, means, start, trial, "model")
    settled = result["decision"]["model"] if result["decision"]["state"] == "settled" else None
    found = {"EDEN+": (settled, result["spent"])}
    found |= {name: play(case, rule, start, lab(case, means, trial), trial) for name, rule in RULES.items()}
    return {
        name: (model == truth, spent) if model else (None, case.budget)
        for name, (model, spent) in found.items()
    }


def widths_off(case: Case, means: Floats) -> float:
    """The root mean square residual, over the whole menu, of the best fit by any rival."""
    rng, widths, best = np.random.default_rng(0), np.array(list(case.noise.values())), np.inf
    for model in case.models.values():

        def residuals(logs: Floats, model=model) -> Floats:
            return ((model.means(np.exp(logs), case.settings) - means) / widths).reshape(len(logs), -1)

        tried = rng.uniform(*model.log_bounds, (2_000, len(model.bounds)))
        for start in tried[np.argsort((residuals(tried) ** 2).sum(axis=1))[:2]]:
            fit = optimize.least_squares(lambda x: residuals(x[None])[0], start, bounds=model.log_bounds)
            best = min(best, np.sqrt(np.mean(fit.fun**2)))
    return best


def says_none(case: Case, trial: int) -> bool:
    """The truth is a rival's with a smooth wave over the settings, just large enough."""
    _, means, start = draw(case, trial)
    rng, logs = np.random.default_rng([trial, 8]), np.log(case.settings)
    angles = (logs / logs.std(axis=0)) @ rng.normal(size=(2, len(case.noise))) + rng.uniform(0, 2 * np.pi)
    wave = np.sin(angles) * list(case.noise.values())
    size = optimize.brentq(
        lambda size: widths_off(case, means + size * wave) - _WIDTHS_OFF, 0, 300, xtol=0.05
    )
    return run(case, means + size * wave, start, trial, "both")["decision"]["state"] == "none"


def write_up(decided: dict[str, list[dict]], said: dict[str, list[bool]]) -> str:
    rows = []
    for title, trials in decided.items():
        for policy in trials[0]:
            verdicts = [trial[policy][0] for trial in trials if trial[policy][0] is not None]
            money, ours = (np.array([trial[name][1] for trial in trials]) for name in (policy, "EDEN+"))
            error = np.std(money - ours, ddof=1) / np.sqrt(len(trials))
            more = f"{np.mean(money - ours):+.2f} ± {error:.2f}" if policy != "EDEN+" else ""
            case = f"{title}, {len(trials)} truths" if policy == "EDEN+" else ""
            rows.append(
                f"| {case} | {policy} | {sum(verdicts)} of {len(verdicts)} | {money.mean():.2f} | {more} |\n"
            )
    too_few = f"\nThese few truths cannot show a target to be met. `SEEDS={FULL_SIZE}` plays enough."
    is_small = any(len(trials) < FULL_SIZE for trials in decided.values())
    outsiders = "".join(f"| {title} | {sum(each)} of {len(each)} |\n" for title, each in said.items())
    return f"""## Rival models

The truths take the rivals by turns, with values from their priors. All policies get the same free results
and the same noise. EDEN+ has `aim = "model"`, {MEMBERS} members and {WALKS} walks. The other three run on a
sampler and closed forms of their own, and rank by score per credit. A run with no verdict at 0.99 counts as
its whole budget. The targets are 97 right verdicts in 100, half of random buying's money, and less than
either rule's.

| Case | Policy | Right verdicts | Mean money | More than EDEN+ |
|---|---|--:|--:|--:|
{"".join(rows)}
Below, the truth is none of the rivals: over the whole menu, the best of them is off by {_WIDTHS_OFF:g}
noise widths as a root mean square. The aim is `"both"`. The target is 9 in 10.

| Case | Ends with "none of these" |
|---|--:|
{outsiders}{too_few if is_small else ""}"""


def measure(quick: bool) -> str:
    truths = 2 if quick else int(os.environ.get("SEEDS", TRUTHS))
    outsiders = 1 if quick else max(2, truths // 10)
    return write_up(
        {case.title: [decide(case, trial) for trial in range(truths)] for case in CASES},
        {case.title: [says_none(case, trial) for trial in range(outsiders)] for case in CASES},
    )
