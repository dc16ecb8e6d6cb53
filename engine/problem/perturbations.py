"""[perturbations] and `combine` become protocols."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from engine import limits
from engine.errors import InputError
from engine.model.expr import ZERO, Expr, number, substitute, symbol, symbols_in
from engine.model.protocol import Change, Protocol, Step, TimedStep, input_symbol
from engine.problem import vary, words
from engine.problem.conditions import Conditions
from engine.problem.keys import require, under
from engine.problem.recipes import Recipe, limit_steps, merge, on_top_of, settle_cross_references
from engine.problem.schema.campaign import CampaignSpec
from engine.problem.schema.menu import PerturbationSpec, ProtocolSpec, StepSpec
from engine.problem.scope import Scope
from engine.problem.setting import Setting
from engine.problem.source import Source, start_probabilities
from engine.record.money import total

if TYPE_CHECKING:
    from engine.problem.petab.starts import ConditionStart

ChangeKind = Literal["set", "scale", "add"]


@dataclass(frozen=True)
class Perturbation:
    """It costs `price`, and on top of that `varying_price`, which is a formula of its settings."""

    recipe: Recipe
    protocol: Protocol
    price: float
    setups: tuple[str, ...]
    words: str
    varying_price: Expr = ZERO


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
        self.varied = {name: each.recipe.varied for name, each in self.offered.items() if each.recipe.varied}
        self.starts = {n: start for n, each in self.offered.items() if (start := self._start(each.recipe))}
        self.conditions = Conditions(scope.model, scope.unknowns, self.varied, self.starts)

    def conditions_of(self, name: str, recipe: Recipe) -> Conditions:
        """For a recipe that is not offered."""
        starts = {name: start} if (start := self._start(recipe)) else {}
        return Conditions(self._scope.model, self._scope.unknowns, {name: recipe.varied}, starts)

    def _start(self, recipe: Recipe) -> "ConditionStart | None":
        if recipe.condition is None or not self._source.starts:
            return None
        settled = replace(recipe, changes=settle_cross_references(recipe.changes, self._scope))
        return self._source.starts.of(recipe.condition, settled, self._scope.model, self._preequilibrate)

    def named(self, name: str) -> Perturbation:
        return self.offered[require(name, self.offered, "a perturbation")]

    def recipe(self, spec: ProtocolSpec, varied: tuple[Setting, ...] = ()) -> Recipe:
        changes, steps = vary.changes_of(varied, self._scope)
        changes += [*self._changes("set", spec.set, varied), *self._changes("scale", spec.scale, varied)]
        timed: list[TimedStep] = []
        for index, step in enumerate(spec.steps):
            with under("steps", index):
                for each in self._steps(step, varied):
                    if each.at.is_number and each.over is ZERO:
                        steps.append(Step(each.at.value, each.changes))
                    else:
                        timed.append(each)
                limit_steps(len(steps) + len(timed))
        with under("start_state"):
            changes += self._start_state(spec)
        if spec.condition is not None:
            with under("condition"):
                require(spec.condition, self._source.conditions, "a condition of a PEtab problem")
        whole = Recipe(
            tuple(changes), tuple(steps), spec.preequilibrate, spec.condition, tuple(timed), varied
        )
        return merge([whole])

    def protocol(self, recipe: Recipe) -> Protocol:
        if start := self._start(recipe):
            protocol = start.protocol(start.recipe.changes)
        else:
            recipe = replace(recipe, changes=settle_cross_references(recipe.changes, self._scope))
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
        protocol = vary.with_placeholders(protocol, recipe.varied)
        self._scope.model.check(protocol)
        return protocol

    def _single(self, name: str, spec: PerturbationSpec) -> Perturbation:
        varied = vary.varied(spec.vary, self._scope)
        recipe = self.recipe(spec, varied)
        protocol = self.protocol(recipe)
        with under("price"):
            price = vary.price_formula(spec.price, varied, self._scope)
        used = symbols_in(protocol.formulas)
        for setting in varied:
            if setting.name not in self._scope.symbols and input_symbol(setting.name).name not in used:
                with under("vary", setting.name):
                    require(setting.name, self._scope.symbols, "in the model, and no step or formula uses it")
        fixed, varying = (price.value, ZERO) if price.is_number else (0.0, price)
        setups = (name,) if spec.setup_price else ()
        return Perturbation(recipe, protocol, fixed, setups, words.perturbation(name, spec), varying)

    def _steps(self, spec: StepSpec, varied: Sequence[Setting]) -> list[TimedStep]:
        made = (*self._changes("set", spec.set, varied), *self._changes("scale", spec.scale, varied))
        made += self._changes("add", spec.add, varied)
        with under("over"):
            over = self._timing(spec.over, varied)
        with under("at"):
            times = [*map(number, spec.at.numbers), *(self._timing(at, varied) for at in spec.at.formulas)]
            if not all(time.is_number for time in times):
                for change in (change for change in made if change.target in self._scope.model.compartments):
                    raise InputError(f"the compartment {change.target!r} can change only at a fixed time.")
        if over is not ZERO and self._source.states:
            raise InputError("a chain's rates are constant between steps, so 'over' cannot be used.")
        return [TimedStep(time, made, over) for time in times]

    def _timing(self, value: float | str, varied: Sequence[Setting]) -> Expr:
        formula = self._formula(value, varied)
        for setting in varied:
            if setting.kind == "profile" and setting.name in symbols_in([formula]):
                raise InputError(f"{setting.name!r} is a profile, so it cannot say when a step is made.")
        constants = [each.name for each in varied if each.name not in self._scope.model.changing]
        (formula,) = substitute([formula], {symbol(name): input_symbol(name) for name in constants})
        vary.check_timing(formula, varied, self._scope)
        return formula

    def _formula(self, value: float | str, varied: Sequence[Setting]) -> Expr:
        new = [setting.name for setting in varied if setting.name not in self._scope.symbols]
        formula = self._scope.formula(value, new)
        return (
            substitute([formula], {symbol(name): input_symbol(name) for name in new})[0] if new else formula
        )

    def _combinations(self, lists: list[list[str]]) -> Iterator[tuple[str, ...]]:
        steps = {
            name: len((own := self.named(name).recipe).steps) + len(own.timed)
            for names in lists
            for name in names
        }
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
        varying = sum((part.varying_price for part in parts), ZERO)
        return Perturbation(recipe, protocol, price, setups, " with ".join(p.words for p in parts), varying)

    def _changes(
        self, kind: ChangeKind, values: Mapping[str, float | str], varied: Sequence[Setting]
    ) -> tuple[Change, ...]:
        changes = []
        for target, value in values.items():
            with under(kind, target):
                require(target, self._scope.symbols, "a symbol of the model")
                if target in self._source.states:
                    raise InputError("a chain's probabilities must sum to 1: use 'start_state' instead.")
                changes.append(Change(target, kind, self._formula(value, varied)))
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
