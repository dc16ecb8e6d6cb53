"""What an amendment does to a run's models, and whether the data in hand keep their meaning."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from engine.model.protocol import Protocol
from engine.problem.observation import DataSet, Series
from engine.problem.problem import Experiment, Problem
from engine.record.events import SOLE_MODEL

if TYPE_CHECKING:
    from engine.problem.campaign import Campaign


class ModelChanges:
    """`pairs` has each model that stays, as it was and as it is, by its new name. `bought` are menu ids."""

    def __init__(self, old: Campaign, new: Campaign, bought: Iterable[str]) -> None:
        self._old, self._new, self._bought = old, new, list(dict.fromkeys(bought))
        former = {name: name for name in new.problems if name in old.problems}
        for name in (name for name in new.problems if name not in former):
            gone = (other for other in old.problems if other not in former.values())
            if same := next((o for o in gone if is_same_model(old.problems[o], new.problems[name])), None):
                former[name] = same
        self.pairs = {name: (old.problems[was], new.problems[name]) for name, was in former.items()}
        self.added = [name for name in new.problems if name not in former]
        self.dropped = [name for name in old.problems if name not in former.values()]
        self.renamed = {was: name for name, was in former.items() if was != name}
        self.changed = [
            name
            for name, pair in self.pairs.items()
            if not is_same_model(*pair) or any(self._reinterpreted(*pair))
        ]

    @property
    def new_prior(self) -> bool:
        return any(_prior(old) != _prior(new) for old, new in self.pairs.values())

    @property
    def needs_a_fit(self) -> bool:
        """Predictions, prices, goals and experiments not yet bought have no part in what is believed."""
        moved = self.added or self.dropped or self.renamed or self.changed or self.new_prior
        return bool(moved) or _premises(self._old) != _premises(self._new)

    def describe(self) -> str:
        def named(name: str) -> str:
            return "the model" if name == SOLE_MODEL else f"the model {name}"

        verbs = {"added": self.added, "changed": self.changed, "dropped": self.dropped}
        return ", ".join(f"{verb} {named(name)}" for verb, names in verbs.items() for name in names)

    def conflicts(self) -> Iterator[str]:
        old, new = self._old.problem, self._new.problem
        given = {data.name: _numbers(data) for data in new.data}
        for data in old.data:
            if given.get(data.name) != _numbers(data):
                yield f"drops or changes the data '{data.name}'"
        for name in self._bought:
            if name not in new.experiments:
                yield f"drops {name}, which has been bought"
            elif _read(old.experiments[name].series) != _read(new.experiments[name].series):
                yield f"changes the protocol, observables or noise of {name}, which has been bought"
        # One rival may explain a purchase anew. If all do, with the same equations, the purchase has changed.
        unchanged = [pair for pair in self.pairs.values() if is_same_model(*pair)]
        anew = [list(self._reinterpreted(*pair)) for pair in unchanged]
        if anew and all(anew):
            yield anew[0][0]
        yield from self._new_doses(only_shared=False)
        yield from self._new_doses(only_shared=True)  # a rival's own statement must not vouch for these
        stated = [_noises(problem, self._bought) for problem in self._old.problems.values()]
        if not any(_noises(problem, self._bought) in stated for problem in self._new.problems.values()):
            yield "changes the noise of readings that are in hand or on order"

    def _new_doses(self, only_shared: bool) -> Iterator[str]:
        """A new model may act through other quantities. But if it acts on the same ones by other amounts,
        and no model keeps the old amounts, then it is the record of what the lab did that has changed."""
        before, after = (_protocols(each, self._bought, only_shared) for each in (self._old, self._new))
        for (name, perturbation), was in before.items():
            now = after.get((name, perturbation), set())
            acts_alike = set(map(_actions, was)) & set(map(_actions, now))
            doses_kept = set(map(_doses, was)) & set(map(_doses, now))
            if acts_alike and not doses_kept:
                yield f"changes the amounts or times of '{perturbation}' in {name}, in hand or on order"

    def _reinterpreted(self, old: Problem, new: Problem) -> Iterator[str]:
        given = {data.name: _content(data) for data in new.data}
        for data in old.data:
            if given.get(data.name) != _content(data):
                yield f"drops or changes the data '{data.name}'"
        for name in self._bought:
            if name in new.experiments and meaning(old.experiments[name]) != meaning(new.experiments[name]):
                yield f"changes the protocol, observables or noise of {name}, which has been bought"


def is_same_model(old: Problem, new: Problem) -> bool:
    """A new name, such as a new assay's scale, takes no part in what was there before."""

    def equations(problem: Problem) -> Any:
        model = problem.model
        initial = {name: model.initial.get(name) for name in old.model.initial}
        return initial, model.rates, model.flows, model.rules, model.events, model.species

    def unknowns(problem: Problem) -> Any:
        return {(u.name, u.per_result) for u in problem.unknowns if u.name in old.model.initial}

    return equations(old) == equations(new) and unknowns(old) == unknowns(new)


def meaning(experiment: Experiment) -> set[Any]:
    """Not the times, and not the placeholders of its settings: a result has its own."""
    free = experiment.free or experiment.sweep
    return {
        _reading(replace(s, protocol=replace(s.protocol, inputs=())) if free else s)
        for s in experiment.series
    }


def _protocols(
    campaign: Campaign, bought: Iterable[str], only_shared: bool
) -> dict[tuple[str, str], set[Protocol]]:
    """By data set or bought experiment, and perturbation: what any of the models takes to have been done."""
    found: dict[tuple[str, str], set[Protocol]] = {}
    for model, problem in campaign.problems.items():
        left_out = campaign.rivalry.restated[model] if only_shared and campaign.rivalry else frozenset()
        curves = [(data.name, each.series) for data in problem.data for each in data.measured]
        curves += [(n, s) for n in bought if n in problem.experiments for s in problem.experiments[n].series]
        for name, series in curves:
            if left_out.isdisjoint(series.perturbation.split("+")):
                found.setdefault((name, series.perturbation), set()).add(series.protocol)
    return found


def _actions(protocol: Protocol) -> frozenset[tuple[str, str, bool]]:
    """What it acts on, and whether by a plain number. A formula is part of the model's explanation."""
    return frozenset((change.target, change.kind, change.value.is_number) for change in protocol.all_changes)


def _doses(protocol: Protocol) -> frozenset[Any]:
    """Its plain numbers, each with what it acts on and when."""
    steps = [
        ("start", protocol.changes),
        *((step.time, step.changes) for step in protocol.steps),
        *(((step.at, step.over), step.changes) for step in protocol.timed if step.at.is_number),
    ]
    return frozenset(
        (when, change) for when, changes in steps for change in changes if change.value.is_number
    )


def _premises(campaign: Campaign) -> Any:
    """What a fit rests on, beside the models and their priors."""
    problems, rivalry = campaign.problems.values(), campaign.rivalry
    data = [([data.name for data in problem.data], vars(problem.real_noise)) for problem in problems]
    starts = [[experiment.id for experiment in own] for own in campaign.starts.values()]
    return data, starts, rivalry and (rivalry.weights, rivalry.decide_at)


def _prior(problem: Problem) -> Any:
    population = problem.population
    return problem.unknowns, population and (population.names, population.vectors.tobytes())


def _reading(series: Series) -> Any:
    return series.perturbation, series.protocol, series.observable, series.formula, series.noise


def _read(curves: Iterable[Series]) -> set[tuple[str, str]]:
    return {(series.perturbation, series.observable) for series in curves}


def _noises(problem: Problem, bought: Iterable[str]) -> set[Any]:
    curves = [s for name in bought if name in problem.experiments for s in problem.experiments[name].series]
    return {(series.perturbation, series.observable, series.noise) for series in curves}


def _numbers(data: DataSet) -> list[Any]:
    return [
        (_read([m.series]), m.series.times.tobytes(), m.values.tobytes(), m.censored.tobytes())
        for m in data.measured
    ]


def _content(data: DataSet) -> list[Any]:
    return [_reading(measured.series) for measured in data.measured]
