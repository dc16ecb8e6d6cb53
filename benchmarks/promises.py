"""Whether campaigns reach the precision that `eden plan` promised before they began."""

from dataclasses import replace

import numpy as np

from campaigns.catalogue import locate
from engine.design.situation import Situation
from engine.fit.posterior import Posterior
from engine.lab.simulated import SimulatedLab
from engine.problem.binding import to_data_set
from engine.problem.campaign import load_campaign
from engine.problem.menu import find_experiment
from engine.questions.goals import advise_towards_goals
from engine.questions.plan import plan
from engine.questions.sources import BeforeTheRun
from engine.questions.standing import Standing
from engine.record.events import SOLE_MODEL
from engine.record.money import total
from engine.rivals.learning import learn_rivals
from engine.workers.executor import InProcess, Work

CAMPAIGNS = ("pathway", "pharmacokinetics", "dose_response", "drug_chain")
TRUTHS, MEMBERS = 8, 1_000
TARGET = 0.2


def reached(start: Standing, truth: dict[str, float], seed: int) -> dict[str, float]:
    """Each target's posterior standard deviation, once the default search has spent the budget."""
    campaign, work, settings = (
        start.campaign,
        Work(InProcess()),
        replace(start.settings, version_space=MEMBERS),
    )
    problem, rivals = campaign.problem, start.rivals
    lab = SimulatedLab(replace(campaign, simulated=replace(campaign.simulated, truth=truth)), seed)
    data, bought, left = list(rivals[0].posterior.data), [], problem.budget
    while True:
        now = Standing(campaign, rivals, Situation(left, tuple(bought)), settings, (seed, len(bought), 1))
        advice = advise_towards_goals(now, lambda: settings, work)
        if not (advice and advice["chosen"]):
            break
        [option] = advice["chosen"]
        experiment = find_experiment(problem, option["experiment"], option.get("settings"))
        readings = lab.run(experiment, bought.count(experiment.id))
        data.append(to_data_set(problem, experiment, readings, f"{len(bought)} {experiment.id}"))
        bought.append(experiment.id)
        left = total([left, -option["price"]])
        posteriors, before = {SOLE_MODEL: Posterior(problem, data)}, {SOLE_MODEL: rivals[0].belief}
        rivals = learn_rivals(posteriors, None, before, settings, (seed, len(bought), 0), work)
    members = dict(zip(rivals[0].belief.names, rivals[0].belief.members.T, strict=True))
    targets = (unknown for unknown in problem.unknowns if unknown.name in problem.targets)
    return {u.name: float(np.std(np.log(members[u.name]) if u.log else members[u.name])) for u in targets}


def ratios(name: str, truths: int) -> tuple[np.ndarray, np.ndarray]:
    """By target, reached over promised: for the median, and for the root mean square.

    What the plan reveals exactly is left out.
    """
    work = Work(InProcess())
    start = BeforeTheRun(load_campaign(locate(name))).standing(work)
    promise, belief = plan(start, None, {}, work), start.rivals[0].belief
    targets = [target for target in start.problem.targets if promise["error_after"][target]]
    errors = np.empty((truths, len(targets)))
    for row, member in enumerate(belief.members[:truths].tolist()):
        drawn = dict(zip(belief.names, member, strict=True))
        truth = {key: drawn.get(key, value) for key, value in start.campaign.simulated.truth.items()}
        found = reached(start, truth, seed=row + 1)
        errors[row] = [found[target] for target in targets]
    typical, after = (
        [promise[key][target] for target in targets] for key in ("error_typical", "error_after")
    )
    return np.median(errors, axis=0) / typical, np.sqrt(np.mean(errors**2, axis=0)) / after


def measure(quick: bool) -> str:
    truths = 2 if quick else TRUTHS
    lines = [
        "## Promised and reached precision",
        "",
        f"`eden plan` on a bundled campaign's file, and then {truths} campaigns at the default settings but "
        f"{MEMBERS:,} members, each with a truth drawn from the version space that the plan rests on. "
        "Each target's posterior standard deviations at the end are set against the promise. A figure is "
        "the median over the targets, with their range. Under 1, the campaigns did better than promised. "
        f"The target is within {TARGET:.0%} of 1. So few truths seldom include the unlucky ones that make "
        "much of a root mean square.",
        "",
        "| Campaign | Median / `error_typical` | Root mean square / `error_after` |",
        "|---|---|---|",
    ]
    for name in CAMPAIGNS[: 1 if quick else None]:
        cells = (f"{np.median(own):.2f} ({own.min():.2f} to {own.max():.2f})" for own in ratios(name, truths))
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"
