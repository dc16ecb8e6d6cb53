"""Plays a simulated campaign in this process, without a journal, for studies over many seeds."""

import time
from dataclasses import dataclass, field

import numpy as np

from engine.design.advise import advise
from engine.design.cholesky import GROUP
from engine.design.oracles import Oracles
from engine.design.situation import Situation
from engine.fit.accuracy import LADDER
from engine.fit.belief import Belief
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.fit.summary import summarise
from engine.lab.simulated import SimulatedLab
from engine.problem.binding import to_data_set
from engine.problem.campaign import Campaign
from engine.problem.menu import find_experiment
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
    seconds: dict[str, float] = field(default_factory=dict)


def play(campaign: Campaign, settings: Settings) -> Played:
    problem, lab = campaign.problem, SimulatedLab(campaign, settings.seed)
    data, work = [*problem.data, *lab.start_data()], Work(InProcess(settings.workers))
    bought: list[str] = []
    left, belief, seconds = problem.budget, None, {"fit": 0.0, "design": 0.0}
    while True:
        started = time.process_time()
        posterior = Posterior(problem, data)
        belief = learn(posterior, belief, settings, (settings.seed, len(bought), 0), work)
        fitted = time.process_time()
        situation = Situation(left, tuple(bought), count=settings.batch)
        advice = advise(posterior, belief, situation, lambda: settings, (settings.seed, len(bought), 1), work)
        seconds["fit"] += fitted - started
        seconds["design"] += time.process_time() - fitted
        if advice is None:
            break
        for option in advice["chosen"]:
            experiment = find_experiment(problem, option["experiment"])
            readings = lab.run(experiment, bought.count(experiment.id))
            data.append(to_data_set(problem, experiment, readings, f"{len(bought)} {experiment.id}"))
            bought.append(experiment.id)
            left = total([left, -option["price"]])
    summarised = summarise(posterior, belief)
    scores = lab.score(summarised.summary, belief.names, belief.members, summarised.predicted)
    intervals, truth = summarised.summary["interval90"], campaign.simulated.truth
    open_targets = [name for name in problem.targets if name not in posterior.space.revealed]
    covered = [intervals[name][0] <= truth[name] <= intervals[name][1] for name in open_targets]
    return Played(bought, scores["d_param"], scores["d_pred"], covered, posterior, belief, seconds)


def linearised_errors(campaign: Campaign, bought: list[str]) -> tuple[float, float]:
    """The D_param and D_pred to expect from these purchases, with the model made linear around the truth.

    Free of the noise in any one run's readings, it resolves far smaller differences between designs.
    """
    problem, truth = campaign.problem, campaign.simulated.truth
    posterior = Posterior(problem, [*problem.data, *SimulatedLab(campaign, 0).start_data()])
    vector = np.array([[truth[name.partition("[")[0]] for name in posterior.names]])
    oracles = Oracles(posterior, Belief.of_one_mode(posterior.names, vector, LADDER[2]), GROUP)
    precision, size, prior = oracles.precision[0].copy(), len(oracles.unknowns), posterior.space.prior
    for name in bought:
        precision += oracles.information(list(oracles.rows(find_experiment(problem, name).series).values()))[
            0
        ]
    covariance, pull = np.linalg.inv(precision)[:size, :size], prior.pull[:size, :size]
    bias = covariance @ pull @ (prior.centre - posterior.space.points(vector)[0])[:size]
    errors = covariance - covariance @ pull @ covariance + np.outer(bias, bias)
    aims = oracles.prediction_rows()[0, :, :size]
    d_pred = np.sum((aims @ errors) * aims) / max(len(aims), 1)
    return float(np.diag(errors) @ posterior.space.target_weights[:size]), float(d_pred)
