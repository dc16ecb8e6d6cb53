"""Plays a simulated campaign in this process, without a journal, for studies over many seeds."""

import time
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from engine.design.advise import advise
from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.plan import DesignSpace, fill
from engine.design.criteria.aim import PARAM, Aim
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.valuation import Valuation
from engine.design.situation import Rival, Situation
from engine.fit.belief import Belief
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.fit.summary import summarise
from engine.lab.simulated import SimulatedLab
from engine.problem.binding import to_data_set
from engine.problem.campaign import Campaign
from engine.problem.menu import find_experiment
from engine.problem.problem import Experiment
from engine.record.money import total
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work


@dataclass
class Played:
    bought: list[str]
    d_param: float
    d_pred: float | None
    covered: list[bool]  # for each target not revealed, whether its 90% interval holds the truth
    posterior: Posterior
    belief: Belief
    spreads: list[float]  # the members' D_param about their mean, after each fit
    spread_pred: float | None  # their D_pred about their mean, at the end
    shown: list[float]  # the gain that was promised for each purchase
    seconds: dict[str, float] = field(default_factory=dict)


def fisher_greedy(rivals, situation, settings, seed, work) -> dict | None:
    """A baseline in place of `advise`: the most gain per credit by the linear value alone."""
    menu = OpenMenu(rivals[0].posterior.problem, situation)
    if not (experiments := menu.within(None)[0]):
        return None
    criterion = Valuation(rivals, Aim(settings().reward), seed, work.executor).linear(experiments)
    plan = fill(DesignSpace(criterion, list(map(menu.offer, experiments)), situation.left, most=1))
    return _bought([experiments[move] for move in plan], menu)


def knowing_the_truth(campaign: Campaign):
    """A reference in place of `advise`, for a small menu of like prices: the set with the least linear
    D_param at the truth. No real policy knows so much."""

    def advise(rivals, situation, settings, seed, work) -> dict | None:
        [rival], menu = rivals, OpenMenu(campaign.problem, situation)
        if not (experiments := menu.within(None)[0]):
            return None
        truth = np.array([[campaign.simulated.truth[name] for name in rival.belief.names]])
        told = replace(rival, belief=Belief.of_members(rival.belief.names, truth, rival.belief.accuracy))
        criterion = Valuation([told], Aim(), seed, work.executor).linear(experiments, GROUP)
        sets = list(combinations(range(len(experiments)), int(situation.left // experiments[0].price)))
        return _bought(
            [experiments[move] for move in sets[criterion.losses(sets)[PARAM, :, 0].argmin()]], menu
        )

    return advise


def _bought(chosen: list[Experiment], menu: OpenMenu) -> dict:
    return {
        "chosen": [{"experiment": e.id, "price": menu.prices.price(e), "gain_param": 0.0} for e in chosen]
    }


def play(campaign: Campaign, settings: Settings, advise=advise) -> Played:
    problem, lab = campaign.problem, SimulatedLab(campaign, settings.seed)
    data, work = [*problem.data, *lab.start_data()], Work(InProcess(settings.workers))
    bought, spreads, shown = [], [], []
    left, belief, seconds = problem.budget, None, {"fit": 0.0, "design": 0.0}
    while True:
        started = time.process_time()
        posterior = Posterior(problem, data)
        belief = learn(posterior, belief, settings, (settings.seed, len(bought), 0), work)
        spreads.append(
            float(posterior.space.points(belief.members).var(axis=0) @ posterior.space.target_weights)
        )
        fitted = time.process_time()
        situation = Situation(left, tuple(bought), count=settings.batch)
        advice = advise(
            [Rival("", 1.0, posterior, belief)],
            situation,
            lambda: settings,
            (settings.seed, len(bought), 1),
            work,
        )
        seconds["fit"] += fitted - started
        seconds["design"] += time.process_time() - fitted
        if not (advice and advice["chosen"]):
            break
        for option in advice["chosen"]:
            experiment = find_experiment(problem, option["experiment"], option.get("settings"))
            readings = lab.run(experiment, bought.count(experiment.id))
            data.append(to_data_set(problem, experiment, readings, f"{len(bought)} {experiment.id}"))
            bought.append(experiment.id)
            shown.append(option["gain_param"])
            left = total([left, -option["price"]])
    summarised = summarise(posterior, belief)
    scores = lab.score(summarised.summary, belief.names, belief.members, summarised.predicted)
    intervals, truth = summarised.summary["interval90"], campaign.simulated.truth
    open_targets = [name for name in problem.targets if name not in posterior.space.revealed]
    covered = [intervals[name][0] <= truth[name] <= intervals[name][1] for name in open_targets]
    band = summarised.summary["spread_pred"]
    errors, spread_pred = (scores["d_param"], scores["d_pred"]), band and band["mean"]
    return Played(bought, *errors, covered, posterior, belief, spreads, spread_pred, shown, seconds)
