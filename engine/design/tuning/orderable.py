"""The one place where the menu becomes what may be proposed: concrete experiments within the constraints."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.design.candidates.menu import OpenMenu
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.valuation import Valuation
from engine.design.tuning.layout import DesignLayout
from engine.design.tuning.safety import WATCHED_TIMES, ModelMembers, broken, lanes_of, members_of
from engine.design.tuning.tuner import Tuner
from engine.problem import words
from engine.problem.families import with_settings
from engine.problem.problem import Experiment, Problem
from engine.record.reports import Option

_ALL_WATCHED_TIMES, _FEWEST_WATCHED_TIMES = 100 * WATCHED_TIMES, 64  # over a whole menu, and for each
_DRAWS = 64  # of random settings, before a family is given up
_MOST_NAMED, _MOST_COMPARED = 3, 96
_WORTH_SAYING = 1.02  # of the proposal's gain


class Orderable:
    def __init__(self, valuation: Valuation, menu: OpenMenu) -> None:
        self._valuation, self._menu = valuation, menu
        self._models = members_of(valuation.rivals)
        self._tuner = Tuner(valuation, menu, self._models)
        self._barred: dict[Experiment, list[str]] = {}

    def best(self, experiments: Sequence[Experiment], money: float) -> list[Experiment]:
        """Those that are safe, with a few of its best experiments in place of each family."""
        safe = self.safe(experiments)
        families = [experiment for experiment in safe if experiment.free]
        return [
            *(experiment for experiment in safe if not experiment.free),
            *self._tuner.finalists(families, money),
        ]

    def safe(self, experiments: Sequence[Experiment]) -> list[Experiment]:
        """A family stays if some of its settings might be safe."""
        if not self._models:
            return list(experiments)
        settled = [e for e in experiments if all(setting.kind == "times" for setting in e.free)]
        alike = {_what_is_done(experiment): experiment for experiment in settled}
        count = int(np.clip(_ALL_WATCHED_TIMES / max(len(alike), 1), _FEWEST_WATCHED_TIMES, WATCHED_TIMES))
        found = self._valuation.executor.map(
            _names_broken, (self._models, count), [*alike.values()], threads=True
        )
        names = dict(zip(alike, found, strict=True))
        self._barred = {e: names[_what_is_done(e)] for e in settled if names[_what_is_done(e)]}
        return [experiment for experiment in experiments if experiment not in self._barred]

    def at_random(self, experiment: Experiment, money: float, rng: np.random.Generator) -> Experiment | None:
        """Settings are drawn until some are safe and can be paid for."""
        if not experiment.free:
            return experiment
        for _ in range(_DRAWS):
            drawn = with_random_settings(self._valuation.problem, experiment, rng)
            if self._menu.prices.quote(drawn).own <= money and not broken(self._models, drawn):
                return drawn
        return None

    def explain(self, options: Sequence[Option], experiments: Sequence[Experiment]) -> None:
        """Adds to each how its gain falls off around its settings, and the constraints that cost it gain."""
        by_id, barred = (
            {experiment.id: experiment for experiment in experiments},
            [*self._barred][:_MOST_COMPARED],
        )
        self._tuner.explain(options)
        if barred:
            compared = [*barred, *(by_id[option["experiment"]] for option in options)]
            gains = self._valuation.linear(compared, GROUP).rewards([(k,) for k in range(len(compared))])
            for option, gain in zip(options, gains[len(barred) :], strict=True):
                better = (barred[k] for k in np.flatnonzero(gains[: len(barred)] > _WORTH_SAYING * gain))
                names = {name for experiment in better for name in self._barred[experiment]}
                option["limited_by"] = sorted(names.union(option.get("limited_by", ())))

    @property
    def notes(self) -> list[str]:
        by_constraint: dict[str, list[str]] = {}
        for experiment, names in self._barred.items():
            for name in names:
                by_constraint.setdefault(name, []).append(experiment.id)
        notes = [f"The constraint '{name}' rules out {_some(ids)}." for name, ids in by_constraint.items()]
        if self._models and self._tuner.barred:
            notes.append(
                f"No settings within the budget keep the constraints for {_some(self._tuner.barred)}."
            )
        return notes


def with_random_settings(problem: Problem, family: Experiment, rng: np.random.Generator) -> Experiment:
    layout = DesignLayout(family)
    (design,) = layout.from_unit(rng.uniform(size=(1, len(layout.axes))))
    allowed = [
        axis.setting.nearest(np.array(float(f"{value:.3g}"))) if not axis.listed else value
        for axis, value in zip(layout.axes, design, strict=True)
    ]
    return with_settings(problem, family, layout.chosen(layout.repaired(np.array([allowed]))[0]))


def _what_is_done(experiment: Experiment) -> tuple[Any, ...]:
    return tuple((s.perturbation, s.protocol, np.inf in s.times) for s in lanes_of(experiment))


def _names_broken(models: Sequence[ModelMembers], count: int, experiment: Experiment) -> list[str]:
    return [verdict.name for verdict in broken(models, experiment, count)]


def _some(ids: Sequence[str]) -> str:
    more = [f"{len(ids) - _MOST_NAMED:,} more"] if len(ids) > _MOST_NAMED else []
    return words.listing([*ids[:_MOST_NAMED], *more])
