"""The search against the best policy, on small nonlinear problems where that can be worked out."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from benchmarks.dynamic_programme import Programme
from benchmarks.small_problems import Small, problems
from engine.design.advise import advise
from engine.design.situation import Rival, Situation
from engine.fit.accuracy import LADDER
from engine.fit.belief import Belief
from engine.fit.posterior import Posterior
from engine.problem.campaign import load_campaign
from engine.problem.observation import DataSet, Measured
from engine.problem.problem import Problem
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work

MEMBERS, TRUTHS, FIRST_SEARCHES = 2_000, 16, 4


@dataclass
class Record:
    """`regrets` has a sum for each truth. `gains` has the shown and the exact one of each purchase."""

    regrets: list[float] = field(default_factory=list)
    gains: list[tuple[float, float]] = field(default_factory=list)
    bought: list[list[str]] = field(default_factory=list)


class Player:
    """Asks the search, with members drawn from the exact posterior, so that it alone is judged."""

    def __init__(self, problem: Problem, programme: Programme) -> None:
        self.problem, self.programme = problem, programme

    def ask(self, weights: np.ndarray, data: list[DataSet], settings: Settings) -> tuple[str, float] | None:
        programme, rng = self.programme, np.random.default_rng([settings.seed, len(data)])
        cells = rng.choice(len(weights), MEMBERS, p=weights)
        points = (
            programme.grid[cells] + rng.uniform(-0.5, 0.5, (MEMBERS, len(programme.steps))) * programme.steps
        )
        posterior = Posterior(self.problem, data)
        members = 10 ** points[:, [list(programme.small.bounds).index(name) for name in posterior.names]]
        rival = Rival("", 1.0, posterior, Belief.of_members(posterior.names, members, LADDER[1]))
        left = self.problem.budget * (1 - len(data) / programme.small.purchases) + 1e-9
        situation = Situation(left, tuple(data_set.name.partition(" ")[2] for data_set in data))
        advice = advise([rival], situation, lambda: settings, (settings.seed, len(data)), Work(InProcess()))
        chosen = advice["chosen"] if advice else []
        return (chosen[0]["experiment"], chosen[0]["gain_param"]) if chosen else None

    def data_set(self, number: int, experiment: str, result: np.ndarray) -> DataSet:
        [series] = self.problem.experiments[experiment].series
        floor = getattr(self.programme.small.noise, "floor", -np.inf)
        return DataSet(
            f"{number} {experiment}", (Measured(series, result, -(result <= floor).astype(np.int8)),)
        )


def play(player: Player, settings: Settings, truths: int) -> tuple[float, Record]:
    """The best policy's error, and how far each purchase fell short of the best one.

    A policy's expected error is the best one's plus its expected regrets, which vary far less than errors do.
    """
    programme, record = player.programme, Record()
    small, first_values = programme.small, programme.errors_after(programme.prior, programme.small.purchases)
    firsts = [
        player.ask(programme.prior, [], replace(settings, seed=k)) for k in range(min(FIRST_SEARCHES, truths))
    ]
    for seed in range(truths):
        rng, weights, data = np.random.default_rng(seed), programme.prior, list[DataSet]()
        truth = rng.integers(len(weights) * seed // truths, len(weights) * (seed + 1) // truths)
        record.regrets.append(0.0)
        record.bought.append([])
        for left in range(small.purchases, 0, -1):
            values = programme.errors_after(weights, left) if data else first_values
            asked = (
                player.ask(weights, data, replace(settings, seed=seed))
                if data
                else firsts[seed % len(firsts)]
            )
            record.regrets[-1] += (values[asked[0]] if asked else programme.error(weights)) - min(
                values.values()
            )
            if not asked:
                break
            experiment, shown = asked
            if data or seed < len(firsts):
                record.gains.append(
                    (shown, 1 - programme.errors_after(weights, 1)[experiment] / programme.error(weights))
                )
            result = small.noise.draw(programme.means[experiment][truth], rng)
            weights = programme.updated(weights, experiment, result)
            data.append(player.data_set(len(data), experiment, result))
            record.bought[-1].append(experiment)
    return min(first_values.values()), record


def player_of(small: Small, folder: Path) -> Player:
    return Player(load_campaign(small.write(folder)).problem, Programme(small))


def by_decile(gains: list[tuple[float, float]], other: str) -> str:
    parts = np.array_split(np.array(sorted(gains)), min(10, len(gains)))
    rows = (" | ".join(f"{100 * part[:, k].mean():.0f}" for part in parts) for k in (0, 1))
    head = " | ".join(str(k + 1) for k in range(len(parts)))
    lines = f"| Decile | {head} |", "|---" * (len(parts) + 1) + "|", f"| Shown, % | {next(rows)} |"
    return "\n".join([*lines, f"| {other}, % | {next(rows)} |"])


def measure(quick: bool) -> str:
    truths, rows, gains = 2 if quick else TRUTHS, [], []
    with tempfile.TemporaryDirectory() as folder:
        for number, small in enumerate(problems()[: 2 if quick else None]):
            player = player_of(small, Path(folder) / str(number))
            (best, tree), (_, greedy) = (play(player, Settings(policy=p), truths) for p in ("mcts", "greedy"))
            changed = np.mean(
                [ours != theirs for ours, theirs in zip(tree.bought, greedy.bought, strict=True)]
            )
            ratios = " | ".join(f"{1 + np.mean(each.regrets) / best:.2f}" for each in (tree, greedy))
            left = best / player.programme.error(player.programme.prior)
            rows.append(
                f"| {small.name} | {len(small.bounds)} | {small.purchases} | {left:.1%} | {ratios} "
                f"| {changed:.0%} |"
            )
            gains += tree.gains
    table = "\n".join(rows)
    return f"""## Designs against the best policy

The best policy comes from dynamic programming on a grid, with results sorted into at most 160 kinds, by code that
shares nothing with the search. The search has its default settings and {MEMBERS:,} members of the exact posterior,
and plays {truths} truths from the prior. Errors are mean D_param, as multiples of the best policy's (target: 1.2 or less).

| Problem | Unknowns | Purchases | The best policy leaves | Tree | Greedy | Campaigns in which they differ |
|---|---|---|---|---|---|---|
{table}

The gain shown against the exact expected gain, over those {len(gains)} purchases of the tree (target: within 10 points):

{by_decile(gains, "Exact")}
"""  # noqa: E501
