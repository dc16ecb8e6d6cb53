"""[perturbations] and `combine` become protocols."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from engine import limits
from engine.errors import InputError
from engine.model.expr import number
from engine.model.protocol import Change, Protocol, Step
from engine.problem import words
from engine.problem.keys import require, under
from engine.problem.recipes import Recipe, limit_steps, merge, on_top_of, settle_cross_references
from engine.problem.schema import CampaignSpec, PerturbationSpec, ProtocolSpec
from engine.problem.scope import Scope
from engine.problem.source import Source, start_probabilities
from engine.record.money import total

Kind = Literal["set", "scale", "add"]


@dataclass(frozen=True)
class Perturbation:
    recipe: Recipe
    protocol: Protocol
    price: float
    setups: tuple[str, ...]
    words: str


class Perturbations:
    """All that the campaign offers, in `offered`, and the protocols of those that it only predicts."""

    def __init__(self, spec: CampaignSpec, source: Source, scope: Scope) -> None:
        self._source, self._scope, self._preequilibrate = source, scope, spec.preequilibrate
        self._specs = spec.perturbations or {"wild_type": PerturbationSpec()}
        self._must_say_how_it_starts = (
            source.is_always_preequilibrated and "preequilibrate" not in spec.model_fields_set
        )
        named = any(each.perturbation for each in spec.predictions.values())
        if self._must_say_how_it_starts and not (spec.perturbations or spec.assays or spec.data or named):
            # Nothing is read under the default control, so how it starts is no cause for a refusal.
            self._specs = {"wild_type": PerturbationSpec(price=0, preequilibrate=False)}
        self.setup_prices = {name: own.setup_price for name, own in self._specs.items() if own.setup_price}
        self.offered: dict[str, Perturbation] = {}
        for name, own in self._specs.items():
            with under("perturbations", name):
                self.offered[name] = self._single(name, own)
        if spec.combine:
            with under("combine"):
                for names in self._combinations(spec.combine):
                    if (name := "+".join(names)) in self.offered:
                        raise InputError(f"two perturbations would have the name {name!r}.")
                    self.offered[name] = self._combined(names)

    def named(self, name: str) -> Perturbation:
        return self.offered[require(name, self.offered, "a perturbation")]

    def recipe(self, spec: ProtocolSpec) -> Recipe:
        changes = [*self._changes("set", spec.set), *self._changes("scale", spec.scale)]
        steps = []
        for index, step in enumerate(spec.steps):
            with under("steps", index):
                made = (*self._changes("set", step.set), *self._changes("scale", step.scale))
                made += self._changes("add", step.add)
                steps += [Step(time, made) for time in step.at]
                limit_steps(len(steps))
        with under("start_state"):
            changes += self._start_state(spec)
        if spec.condition is not None:
            with under("condition"):
                require(spec.condition, self._source.conditions, "a condition of a PEtab problem")
        return merge([Recipe(tuple(changes), tuple(steps), spec.preequilibrate, spec.condition)])

    def protocol(self, recipe: Recipe) -> Protocol:
        recipe = replace(recipe, changes=settle_cross_references(recipe.changes, self._scope))
        if recipe.condition is not None and (starts := self._source.starts):
            protocol = starts.protocol(recipe.condition, recipe, self._scope.model, self._preequilibrate)
        else:
            if self._must_say_how_it_starts and recipe.preequilibrate is None:
                raise InputError(
                    "all the PEtab problem's data start from a pre-equilibration, so say how this starts: "
                    f'from one of its conditions, as in condition = "{self._source.data[0].name}"; from the '
                    "steady state under its own values, with preequilibrate = true; or from the model's "
                    "initial values, with preequilibrate = false."
                )
            protocol = on_top_of(Protocol(self._source.shared_changes), recipe, self._preequilibrate)
        if protocol.preequilibrate and any(change.target in self._source.states for change in recipe.changes):
            raise InputError(
                "'start_state' would be lost, because 'preequilibrate' starts at the steady state."
            )
        self._scope.model.check(protocol)
        return protocol

    def _single(self, name: str, spec: PerturbationSpec) -> Perturbation:
        recipe = self.recipe(spec)
        setups = (name,) if spec.setup_price else ()
        return Perturbation(recipe, self.protocol(recipe), spec.price, setups, words.perturbation(name, spec))

    def _combinations(self, lists: list[list[str]]) -> Iterator[tuple[str, ...]]:
        steps = {name: len(self.named(name).recipe.steps) for names in lists for name in names}
        count = math.prod(map(len, lists))
        if count > limits.EXPERIMENTS:
            raise InputError(f"this makes more combinations than the limit of {limits.EXPERIMENTS:,}.")
        if sum(steps[name] * count // len(names) for names in lists for name in names) > limits.READINGS:
            raise InputError(f"the combinations have more steps than the limit of {limits.READINGS:,}.")
        return itertools.product(*lists)

    def _combined(self, names: Sequence[str]) -> Perturbation:
        parts = [self.offered[name] for name in dict.fromkeys(names)]
        with under("+".join(names)):
            for name in names:
                if names.count(name) > 1 and self.offered[name].recipe != Recipe():
                    raise InputError(f"{name!r} cannot be combined with itself.")
            recipe = merge([part.recipe for part in parts])
            protocol = self.protocol(recipe)
        price = total(part.price for part in parts)
        setups = tuple(setup for part in parts for setup in part.setups)
        return Perturbation(recipe, protocol, price, setups, " with ".join(part.words for part in parts))

    def _changes(self, kind: Kind, values: Mapping[str, float | str]) -> tuple[Change, ...]:
        changes = []
        for target, value in values.items():
            with under(kind, target):
                require(target, self._scope.symbols, "a symbol of the model")
                if target in self._source.states:
                    raise InputError("a chain's probabilities must sum to 1: use 'start_state' instead.")
                changes.append(Change(target, kind, self._scope.formula(value)))
                if kind != "add":
                    self._source.check_rate(target, changes[-1].value.value)
                if kind != "scale":
                    self._scope.model.check_settable([target])
        return tuple(changes)

    def _start_state(self, spec: ProtocolSpec) -> list[Change]:
        if spec.start_state is None:
            return []
        start = start_probabilities(spec.start_state, self._source.states)
        return [Change(state, "set", number(start.get(state, 0))) for state in self._source.states]
