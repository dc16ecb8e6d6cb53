"""Telling rival models apart: how often the verdict is right, what it costs, and when none is true.

It takes about 30 CPU minutes. In the environment, SEEDS sets the truths for each case, and KEEP names a file
for each run's result, from which a study that was stopped goes on.
"""

import json
import logging
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from scipy import optimize

import edentui
from benchmarks.rival_cases import CASES, Case
from benchmarks.rival_rules import RULES, play
from engine.arrays import Floats

TRUTHS = 100  # for each case
_FEWER = 10  # runs for each case with both aims, and with a truth that is no rival
BUDGET = 40.0
OURS, BOTH, NONE = "EDEN+", 'EDEN+, `aim = "both"`', "none of these"
AIMS = {OURS: "model", BOTH: "both"}
_FIRST_SEED = 10_000  # the method was developed on lower ones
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
    """The true model, by turns; its means; and the free experiments."""
    rng, name = np.random.default_rng([trial, 7]), list(case.models)[trial % len(case.models)]
    values = np.exp(rng.uniform(*case.models[name].log_bounds))
    values = np.array(case.published) if case.published else values
    start = rng.choice(len(case.settings), case.start, replace=False).tolist()
    return name, case.models[name].means(values[None], case.settings)[0], start


def hand_in(study: edentui.Study, case: Case, experiment: int, measure: Callable, **options) -> None:
    readings = {name: [value] for name, value in zip(case.noise, measure(experiment).tolist(), strict=True)}
    study.tell(case.id_of(experiment), {"time": [case.time_of(experiment)], **readings}, **options)


def run(case: Case, means: Floats, start: list[int], trial: int, aim: str, budget: float) -> Iterator[dict]:
    """The campaign's result after each fit."""
    measure = lab(case, means, trial)
    with tempfile.TemporaryDirectory() as scratch:
        campaign = edentui.load_campaign(case.write(Path(scratch), budget, aim))
        with campaign.start(
            Path(scratch, "run"), seed=trial, workers=1, version_space=MEMBERS, walks=WALKS
        ) as study:
            for experiment in start:
                hand_in(study, case, experiment, measure, cost=0)
            yield study.result()
            while proposal := study.ask():
                hand_in(study, case, int(proposal.experiment.partition("/read")[2]), measure)
                yield study.result()


def decide(case: Case, policy: str, trial: int) -> tuple[bool | None, float, bool]:
    """Whether the policy's verdict is right; the money that it took, or with no verdict the budget; and
    whether "none of these" was wrongly said on the way."""
    truth, means, start = draw(case, trial)
    if policy in RULES:
        model, spent = play(case, RULES[policy], BUDGET, start, lab(case, means, trial), trial)
        return (model == truth, spent, False) if model else (None, BUDGET, False)
    alarmed = False
    with closing(run(case, means, start, trial, AIMS[policy], BUDGET)) as results:
        for result in results:
            alarmed |= result["decision"]["state"] == "none"
            if result["decision"]["state"] == "settled":
                return result["decision"]["model"] == truth, result["spent"], alarmed
    return None, BUDGET, alarmed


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


def says_none(case: Case, trial: int) -> float | None:
    """The money spent when it is first said, if ever. The truth is a rival's with a smooth wave over the
    settings, just large enough."""
    _, means, start = draw(case, trial)
    rng, logs = np.random.default_rng([trial, 8]), np.log(case.settings)
    angles = (logs / logs.std(axis=0)) @ rng.normal(size=(2, len(case.noise))) + rng.uniform(0, 2 * np.pi)
    wave = np.sin(angles) * list(case.noise.values())
    size = optimize.brentq(
        lambda size: widths_off(case, means + size * wave) - _WIDTHS_OFF, 0, 300, xtol=0.05
    )
    with closing(run(case, means + size * wave, start, trial, "both", BUDGET)) as results:
        return next((each["spent"] for each in results if each["decision"]["state"] == "none"), None)


class Kept:
    """Each run's result, written to a file as it comes. A run that the file has is not played again."""

    def __init__(self, file: Path) -> None:
        self._file = file
        lines = file.read_text().splitlines() if file.exists() else []
        self._results = {tuple(key): result for key, result in map(json.loads, lines)}

    def result(self, case: Case, what: str, trial: int):
        key = case.title, what, _FIRST_SEED + trial
        if key not in self._results:
            self._results[key] = says_none(case, key[2]) if what == NONE else decide(case, what, key[2])
            with self._file.open("a") as file:
                print(json.dumps([key, self._results[key]]), file=file)
        return self._results[key]


def _row(kept: Kept, case: Case, policy: str, truths: int) -> str:
    theirs, ours = ([kept.result(case, name, k) for k in range(truths)] for name in (policy, OURS))
    verdicts = [is_right for is_right, *_ in theirs if is_right is not None]
    money, our_money = (np.array([spent for _, spent, _ in each]) for each in (theirs, ours))
    share = our_money.sum() / money.sum()
    error = np.std(our_money - share * money, ddof=1) / np.sqrt(truths) / money.mean()  # the delta method
    compared = "" if policy == OURS else f"{share:.2f} ± {error:.2f}"
    cells = case.title * (policy == OURS), policy, truths, f"{sum(verdicts)} of {len(verdicts)}"
    return f"| {' | '.join(map(str, cells))} | {money.mean():.2f} | {compared} |\n"


def _outsiders_row(kept: Kept, case: Case, sizes: dict[str, int]) -> str:
    found = (kept.result(case, NONE, trial) for trial in range(sizes[NONE]))
    money = [spent for spent in found if spent is not None]
    alarms = [kept.result(case, ours, trial)[2] for ours in AIMS for trial in range(sizes[ours])]
    said, wrongly = f"{len(money)} of {sizes[NONE]}", f"{sum(alarms)} of {len(alarms)}"
    return f"| {case.title} | {said} | {np.mean(money):.1f} | {wrongly} |\n"


def write_up(kept: Kept, sizes: dict[str, int]) -> str:
    rows = [_row(kept, case, what, size) for case in CASES for what, size in sizes.items() if what != NONE]
    outsiders = [_outsiders_row(kept, case, sizes) for case in CASES]
    fewer = f" They ask for {TRUTHS} truths; this is `SEEDS={sizes[OURS]}`." * (sizes[OURS] < TRUTHS)
    return f"""## Rival models

The truths take the rivals by turns. Buzzi-Ferraris's have the published values and five random points to
start; the others have values from their priors and one point. All policies get the same free results and the
same noise. EDEN+ has `aim = "model"`, {MEMBERS} members and {WALKS} walks. Random buying and the two rules
run on a sampler and closed forms of their own, and the rules rank by score per credit. A run with no verdict
at 0.99 counts as its whole budget of {BUDGET:g}. The last column is EDEN+'s money over the row's, on the same
truths, with its standard error. The targets are 97 right verdicts in 100, 0.5 against random buying, and
under 1 against either rule.{fewer}

| Case | Policy | Truths | Right verdicts | Mean money | EDEN+ spends |
|---|---|--:|--:|--:|--:|
{"".join(rows)}
Below, the truth is none of the rivals: over the whole menu, the best of them is off by {_WIDTHS_OFF:g}
noise widths as a root mean square. The aim is `"both"`, and a run ends when "none of these" is first said.
The target is 9 in 10. The last column counts EDEN+'s runs above, where a rival is true, that said it in any
round.

| Case | Said | Mean money by then | Said wrongly |
|---|--:|--:|--:|
{"".join(outsiders)}"""


def measure(quick: bool) -> str:
    truths = 2 if quick else int(os.environ.get("SEEDS", TRUTHS))
    sizes = dict.fromkeys([OURS, *RULES], truths) | {BOTH: min(truths, _FEWER), NONE: min(truths, _FEWER)}
    with tempfile.TemporaryDirectory() as scratch:
        return write_up(Kept(Path(os.environ.get("KEEP", f"{scratch}/results.jsonl"))), sizes)
