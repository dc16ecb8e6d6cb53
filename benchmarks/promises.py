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


def ratios(name: str, truths: int) -> np.ndarray:
    """[truth, target]: the error reached over that promised. What the plan reveals exactly is left out."""
    work = Work(InProcess())
    start = BeforeTheRun(load_campaign(locate(name))).standing(work)
    promised, belief = plan(start, None, {}, work)["error_after"], start.rivals[0].belief
    rows = []
    for seed, member in enumerate(belief.members[:truths].tolist(), 1):
        drawn = dict(zip(belief.names, member, strict=True))
        truth = {key: drawn.get(key, value) for key, value in start.campaign.simulated.truth.items()}
        rows.append(
            [error / promised[key] for key, error in reached(start, truth, seed).items() if promised[key]]
        )
    return np.array(rows)


def measure(quick: bool) -> str:
    truths = 2 if quick else TRUTHS
    lines = [
        "## Promised and reached precision",
        "",
        f"`eden plan` on a bundled campaign's file, and then {truths} campaigns at the default settings but "
        f"{MEMBERS:,} members, each with a truth drawn from the version space that the plan rests on. "
        "A ratio is a target's posterior standard deviation at the end over its `error_after`. "
        "The plan promises a root mean square over truths, so that is taken for each target, "
        "and then the median over the targets. "
        f"The target is within {TARGET:.0%} of 1. The last column is the median of all single ratios.",
        "",
        "| Campaign | Targets | Reached / promised | Range over targets | Of a typical campaign |",
        "|---|---|---|---|---|",
    ]
    for name in CAMPAIGNS[: 1 if quick else None]:
        found = ratios(name, truths)
        by_target = np.sqrt(np.mean(found**2, axis=0))
        lines.append(
            f"| {name} | {len(by_target)} | {np.median(by_target):.2f} | "
            f"{by_target.min():.2f} to {by_target.max():.2f} | {np.median(found):.2f} |"
        )
    return "\n".join(lines) + "\n"
