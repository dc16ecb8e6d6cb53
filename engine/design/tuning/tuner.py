"""Turns each family into a few experiments, which then compete with the rest of the menu."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.design.candidates.budget import per_credit, times_affordable
from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.plan import by_turns, ranked
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.valuation import Valuation
from engine.design.tuning.attempt import (
    FULL,
    QUICK,
    Bench,
    Find,
    TuningAttempt,
    TuningEffort,
    TuningGoal,
    explore,
    finish,
)
from engine.design.tuning.falloff import falloff
from engine.design.tuning.safety import ModelMembers
from engine.design.tuning.templates import open_forward
from engine.fit.likelihood.future import FutureReadings
from engine.problem.menu import find_experiment
from engine.problem.problem import Experiment
from engine.record.ids import base_id
from engine.record.reports import Option

_MOST_TUNED, _MOST_IN_FULL = 96, 4  # families; the others keep what a quick search found
_PARTICLES = 192
_LARGE_MODEL = 16  # unknowns
_MEMBERS, _MEMBERS_OF_A_LARGE_MODEL = (2 * GROUP, 8 * GROUP), (GROUP, 2 * GROUP)  # to explore, and to finish
_PLANNED, _MOST_COPIES, _MOST_NUMBERS = 3, 12, 48  # purchases of one family that are chosen together
_RESTART_WORK = 1200  # restarts times the square of the numbers
_MOST_EXPLAINED = 12
_COMPLEMENTS = 3  # places in a batch for which other families are tuned again


class Tuner:
    def __init__(self, valuation: Valuation, menu: OpenMenu, models: Sequence[ModelMembers]) -> None:
        self._valuation, self._menu, self._models = valuation, menu, models
        self._by_regression: set[str] = set()
        self.barred: list[str] = []  # the families that no settings make safe

    @cached_property
    def _bench(self) -> Bench:
        valuation = self._valuation
        particles = valuation.particles(_PARTICLES, GROUP * len(valuation.rivals))
        few, many = _MEMBERS if valuation.size <= _LARGE_MODEL else _MEMBERS_OF_A_LARGE_MODEL
        return Bench(
            linears=valuation.linearisations(few),
            more_linears=valuation.linearisations(many),
            forwards=[open_forward(posterior.problem) for posterior in valuation.posteriors],
            models=self._models,
            particles=particles,
            pending=np.concatenate(
                [self._pending(k, each) for k, each in enumerate(particles.members)], axis=1
            ),
            aim=valuation.aim,
            weights=valuation.quantities.weights,
        )

    def _pending(self, rival: int, members: Floats) -> Floats:
        valuation, posterior = self._valuation, self._valuation.posteriors[rival]
        curves = [s for e in valuation.given for s in valuation.bound(e, rival).series if s.perturbation]
        if not curves:
            return np.empty((2, len(members), 0))
        future = FutureReadings(posterior, curves)
        values = future.plan.solve(posterior.space.for_new_result(members), posterior.accuracy).values
        means, deviations = future.moments(values, curves)
        return np.array([means, deviations**2])

    def finalists(self, families: Sequence[Experiment], money: float) -> list[Experiment]:
        """`money` is the most that one purchase may cost."""
        if not families:
            return []
        if len(families) > _MOST_TUNED:
            rewards = self._valuation.linear(families, GROUP).rewards([(k,) for k in range(len(families))])
            families = self._best(families, rewards.tolist(), _MOST_TUNED)
        found: list[Experiment] = []
        leaders = families
        if len(families) > _MOST_IN_FULL:
            # Slopes say nothing of the doubt between models.
            in_doubt = self._valuation.aim.decide_at is not None
            goals = [replace(self._goals(each, money)[0], by_regression=in_doubt) for each in families]
            finds = self._run(list(zip(families, goals, strict=True)), QUICK)
            leaders = self._best(families, [find.score for find in finds], _MOST_IN_FULL)
            found += self._made([find for find in finds if find.family not in {each.id for each in leaders}])
        found += self._in_full(leaders, money)
        found += self._complements(leaders, found, money)
        tuned = {base_id(experiment.id) for experiment in found}
        self.barred = [family.id for family in families if family.id not in tuned]
        return list({experiment.id: experiment for experiment in found}.values())

    def _in_full(self, families: Sequence[Experiment], money: float) -> list[Experiment]:
        wanted = [(family, goal) for family in families for goal in self._goals(family, money)]
        finds = self._run(wanted, FULL)
        has_rivals = len(self._valuation.rivals) > 1
        curved = {find.family for find in finds if has_rivals or not find.is_linear}
        others, starts = [], []
        for (family, goal), find in zip(wanted, finds, strict=True):
            if family.id in curved and not goal.by_regression:
                others.append((family, replace(goal, by_regression=True)))
                starts.append(find.design if find.purchases else None)
        return self._made(finds + self._run(others, FULL, starts))

    def _complements(
        self, families: Sequence[Experiment], found: Sequence[Experiment], money: float
    ) -> list[Experiment]:
        """For a batch: the settings that add most to the best buys of the other families."""
        valuation, more = self._valuation, list[Experiment]()
        for _ in range(min(self._menu.situation.count, len(families), _COMPLEMENTS) - 1):
            if not (open_ := [e for e in (*found, *more) if base_id(e.id) in {each.id for each in families}]):
                break
            rewards = valuation.linear(open_, GROUP).rewards([(k,) for k in range(len(open_))])
            (best,) = self._best(open_, rewards.tolist(), 1)
            valuation, families = valuation.after([best]), [f for f in families if f.id != base_id(best.id)]
            later = Tuner(valuation, self._menu, self._models)
            finds = later._run([(family, self._goals(family, money)[0]) for family in families], FULL)
            more += self._made(finds)
            self._by_regression |= later._by_regression
        return more

    def _best(
        self, experiments: Sequence[Experiment], gains: Sequence[float], count: int
    ) -> list[Experiment]:
        """By turns, the best for its price and the best at any price."""
        costs = np.array([self._menu.prices.price(experiment) for experiment in experiments])
        worths = per_credit(np.array(gains), costs, self._menu.situation.left)
        return [experiments[k] for k in by_turns([ranked(worths), ranked(gains)])][:count]

    def _goals(self, family: Experiment, money: float) -> list[TuningGoal]:
        """The best single purchase, the best for its price, and the best few together."""
        situation, offer = self._menu.situation, self._menu.offer(family)
        setups = sum(price for _, price in offer.setups)
        goals = [TuningGoal(money - setups)]
        if self._priced(family).price_formula is not None:
            goals.append(TuningGoal(money - setups, per_price=True))
        affordable = times_affordable(offer.price, situation.left - setups, offer.stock)
        wanted = min(affordable, max(situation.count, _PLANNED))
        copies = min(wanted, _MOST_COPIES, _MOST_NUMBERS // sum(setting.size for setting in family.free))
        if copies > 1:
            each = min(money - setups, (situation.left - setups) / wanted)
            goals.append(TuningGoal(each * copies, copies, wanted / copies))
        return [replace(goal, by_regression=not self._valuation.aim.learning) for goal in goals]

    def _priced(self, family: Experiment) -> Experiment:
        """A price that was set by hand holds at any settings."""
        by_hand = self._menu.situation.prices.get(family.id)
        return family if by_hand is None else replace(family, price=by_hand, price_formula=None)

    def _bound(self, family: Experiment) -> list[Experiment]:
        return [self._priced(self._valuation.bound(family, k)) for k in range(len(self._valuation.rivals))]

    def _run(
        self,
        wanted: Sequence[tuple[Experiment, TuningGoal]],
        effort: TuningEffort,
        starts: Sequence[Floats | None] = (),
    ) -> list[Find]:
        """For each, the best of a few searches."""
        attempts, owners = [], []
        for place, (family, goal) in enumerate(wanted):
            is_first = effort is FULL and not starts and goal.copies == 1 and not goal.per_price
            for restart in range(_restarts(family) if is_first else 1):
                seed = (*self._valuation.seed, zlib.crc32(family.id.encode()), place, restart)
                attempts.append(
                    TuningAttempt(self._bound(family), goal, effort, seed, starts[place] if starts else None)
                )
                owners.append(place)
        if not attempts:
            return []
        executor, shared = self._valuation.executor, (self._bench,)
        found = executor.map(explore, shared, attempts)
        tasks = [
            (
                attempts[owners.index(place)],
                np.array([each for each, owner in zip(found, owners, strict=True) if owner == place]),
            )
            for place in range(len(wanted))
        ]
        finds = executor.map(finish, shared, tasks)
        regressed = [find for find, (_, goal) in zip(finds, wanted, strict=True) if goal.by_regression]
        self._by_regression |= {experiment.id for experiment in self._made(regressed)}
        return finds

    def _made(self, finds: Sequence[Find]) -> list[Experiment]:
        problem = self._valuation.problem
        return [
            find_experiment(problem, find.family, settings) for find in finds for settings in find.purchases
        ]

    def explain(self, options: Sequence[Option]) -> None:
        """Adds how the gain of each experiment alone falls off around its settings, and what limits it."""
        tuned, tasks = [option for option in options if option.get("settings")][:_MOST_EXPLAINED], []
        for option in tuned:
            family = self._valuation.problem.experiments[base_id(option["experiment"])]
            goal = TuningGoal(
                self._menu.situation.left, by_regression=option["experiment"] in self._by_regression
            )
            tasks.append((self._bound(family), goal, option["settings"]))
        found = self._valuation.executor.map(falloff, (self._bench,), tasks) if tasks else []
        for option, (rows, limits) in zip(tuned, found, strict=True):
            option["falloff"], option["limited_by"] = rows, limits


def _restarts(family: Experiment) -> int:
    """More, the more numbers there are beside the times: each adds local optima.

    Past a dozen, fewer again. A pass tries each number, and each adds a step to every solve.
    """
    numbers = sum(setting.size for setting in family.free if setting.kind != "times")
    return 1 + min(2 * numbers // 3, _RESTART_WORK // max(numbers, 1) ** 2)


def tuning_seconds(menu: Sequence[Experiment]) -> float:
    """Rough, on one core: a search takes about half of the time that it is allowed."""
    families = [experiment for experiment in menu if experiment.free][:_MOST_TUNED]
    others = (2 * (each.price_formula is not None) + 2 * (each.repeat > 1) + 1 for each in families)
    searches = [
        _restarts(family) + more for family, more in zip(families[:_MOST_IN_FULL], others, strict=False)
    ]
    return (sum(searches) * FULL.seconds + len(families) * QUICK.seconds) / 2
