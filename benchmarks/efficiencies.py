"""How near the chosen settings come to the best designs of classic problems."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import classics
from benchmarks.classics import Classic, loss
from engine.design.advise import advise
from engine.design.situation import Rival, Situation
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.problem.campaign import Campaign, load_campaign
from engine.record.reports import Option
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work

SEEDS = 3
_SUMMARY_READINGS = 12
REWARDS = {"A": "log", "D": "information"}


def load(model: str, campaign: str) -> Campaign:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.ant").write_text(model)
        Path(folder, "campaign.toml").write_text(campaign)
        return load_campaign(Path(folder, "campaign.toml"))


def proposed(campaign: Campaign, settings: Settings) -> list[Option]:
    """The first proposals, from the prior and any data in hand."""
    problem, work = campaign.problem, Work(InProcess())
    posterior = Posterior(problem, problem.data)
    belief = learn(posterior, None, settings, (settings.seed, 0), work)
    situation = Situation(problem.budget, count=settings.batch)
    advice = advise(
        [Rival("", 1.0, posterior, belief)], situation, lambda: settings, (settings.seed, 1), work
    )
    return advice["chosen"] if advice else []


def information(classic: Classic, reward: str, seed: int, budget: float = 1) -> np.ndarray:
    campaign = load(classic.model, classic.campaign(budget=budget))
    (option,) = proposed(campaign, Settings(seed, reward=reward))
    return classic.information(classic.design(option["settings"]))


def measure(quick: bool) -> str:
    seeds, rows = range(1 if quick else SEEDS), []

    def add(name: str, aim: str, efficiencies: list[float], target: float) -> None:
        rows.append(f"| {name} | {aim} | {min(efficiencies):.3f} | {np.mean(efficiencies):.3f} | {target} |")

    for name, classic, price in (("reactor", classics.REACTOR, 100), ("yeast", classics.YEAST, 500)):
        for aim, reward in REWARDS.items():
            losses = [loss(aim, information(classic, reward, seed, price)) for seed in seeds]
            add(name.title(), aim, [classics.BEST_KNOWN[name, aim] / each for each in losses], 0.97)
    for name, make, sizes, most in (
        ("Box–Lucas", classics.box_lucas, (2, 5), 20),
        ("Atkinson", classics.atkinson, (3, 6), 48),
        ("Michaelis–Menten", classics.michaelis_menten, (2, 6), 1.1),
        ("Emax", classics.emax, (3, 7), 500),
    ):
        for size in sizes[: 1 if quick else None]:
            for aim, reward in REWARDS.items():
                best = make(size).best_exact(aim, size, (0, most))
                found = [best / loss(aim, information(make(size), reward, seed)) for seed in seeds]
                add(f"{name}, {size} readings", aim, found, 0.98)
    prior = np.eye(3) / (classics.LOCAL * np.log(10)) ** 2
    for noise, kind in itertools.product((1, 0.02), ("auc", "time_of_max", "max")):
        classic = classics.atkinson(_SUMMARY_READINGS, kind, noise)
        (direction,) = classics.slopes(partial(classics.atkinson_summary, kind), classic.vector)
        best = classic.best_exact(direction, _SUMMARY_READINGS, (0, 48), prior)
        found = [best / loss(direction, information(classic, "pred", seed) + prior) for seed in seeds]
        add(f"Atkinson, {_SUMMARY_READINGS} readings, noise {noise:g}", f"`{kind}`", found, 0.9)
    table = "\n".join(rows)
    return f"""## Chosen settings on classic problems

The efficiency of the first proposal, with a prior of {classics.LOCAL} decades, over {len(seeds)} seeds.
A is with the default reward, D with `--reward information`, and a summary with `--reward pred`.
The judge uses SciPy and closed forms alone.
It compares with the best design known for the reactor and the yeast, and otherwise with
the best exact design of the same size that differential evolution finds.
The best designs for a summary are singular, so there the prior's information counts on both sides.
A noise of 1 is the published problem's. At 0.02 the readings outweigh the prior, and the design for
`max` gives up some efficiency at the nominal values, where it is judged, to serve the prior's other peaks.

| Problem | Aim | Least | Mean | Target |
|---|---|--:|--:|--:|
{table}
"""
