"""[perturbations] and `combine` become protocols."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from engine import limits
from engine.errors import InputError
from engine.model.expr import Expr, number, symbols_in
from engine.model.protocol import Change, Protocol, Step
from engine.problem.keys import require, under
from engine.problem.menu import add_prices, format_number
from engine.problem.schema import CampaignSpec, PerturbationSpec, ProtocolSpec, StepSpec
from engine.problem.scope import Scope
from engine.problem.source import Source, start_probabilities

Kind = Literal["set", "scale", "add"]
_SHOWN_TIMES = 8


@dataclass(frozen=True)
class Recipe:
    """A protocol as its own keys give it. What they leave open (None) falls to the campaign."""

    changes: tuple[Change, ...] = ()
    steps: tuple[Step, ...] = ()
    preequilibrate: bool | None = None
    condition: str | None = None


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
        self._specs = spec.perturbations or {"wild_type": PerturbationSpec(price=0.0)}
        self.setup_prices = {name: own.setup_price for name, own in self._specs.items() if own.setup_price}
        self.offered: dict[str, Perturbation] = {}
        for name, own in self._specs.items():
            with under("perturbations", name):
                self.offered[name] = self._single(name, own)
        if spec.combine:
            with under("combine"):
                self.offered |= self._combinations(spec.combine)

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
                _limit_steps(len(steps))
        with under("start_state"):
            changes += self._start_state(spec)
        if spec.condition is not None:
            with under("condition"):
                require(spec.condition, self._source.conditions, "a condition of a PEtab problem")
        return merge([Recipe(tuple(changes), tuple(steps), spec.preequilibrate, spec.condition)])

    def protocol(self, recipe: Recipe) -> Protocol:
        if recipe.condition is None:
            base = Protocol(self._source.shared_changes)
        else:
            base = self._source.conditions[recipe.condition]
        _refuse_cross_references(recipe.changes)
        protocol = _on_top_of(base, recipe, self._preequilibrate)
        if protocol.preequilibrate and any(change.target in self._source.states for change in recipe.changes):
            raise InputError(
                "'start_state' would be lost, because 'preequilibrate' starts at the steady state."
            )
        self._scope.model.check(protocol)
        return protocol

    def _single(self, name: str, spec: PerturbationSpec) -> Perturbation:
        recipe = self.recipe(spec)
        details = spec.description or _in_words(spec)
        setups = (name,) if spec.setup_price else ()
        words = f"{name} ({details})" if details else name
        return Perturbation(recipe, self.protocol(recipe), spec.price, setups, words)

    def _combinations(self, lists: list[list[str]]) -> dict[str, Perturbation]:
        steps = {name: len(self.named(name).recipe.steps) for names in lists for name in names}
        count = math.prod(map(len, lists))
        if count > limits.EXPERIMENTS:
            raise InputError(f"this makes more combinations than the limit of {limits.EXPERIMENTS:,}.")
        if sum(steps[name] * count // len(names) for names in lists for name in names) > limits.READINGS:
            raise InputError(f"the combinations have more steps than the limit of {limits.READINGS:,}.")
        return {"+".join(names): self._combined(names) for names in itertools.product(*lists)}

    def _combined(self, names: Sequence[str]) -> Perturbation:
        parts = [self.offered[name] for name in dict.fromkeys(names)]
        with under("+".join(names)):
            for name in names:
                if names.count(name) > 1 and self.offered[name].recipe != Recipe():
                    raise InputError(f"{name!r} cannot be combined with itself.")
            recipe = merge([part.recipe for part in parts])
            protocol = self.protocol(recipe)
        price = add_prices(part.price for part in parts)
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


def merge(recipes: Sequence[Recipe]) -> Recipe:
    """All at once. Factors multiply and doses add; where the order would matter, that is a conflict."""
    by_time = defaultdict(list)
    for step in (step for recipe in recipes for step in recipe.steps):
        by_time[step.time] += step.changes
    _limit_steps(len(by_time))
    flags = {recipe.preequilibrate for recipe in recipes} - {None}
    conditions = {recipe.condition for recipe in recipes} - {None}
    if len(flags) > 1 or len(conditions) > 1:
        raise InputError(f"its parts conflict on '{'preequilibrate' if len(flags) > 1 else 'condition'}'.")
    return Recipe(
        _together((change for recipe in recipes for change in recipe.changes), "at the start"),
        tuple(Step(time, _together(by_time[time], f"at time {time:g}")) for time in sorted(by_time)),
        next(iter(flags), None),
        next(iter(conditions), None),
    )


def _together(changes: Iterable[Change], when: str) -> tuple[Change, ...]:
    merged: dict[str, Change] = {}
    for change in changes:
        other = merged.get(change.target)
        merged[change.target] = replace(change, value=_joint_value(other, change, when)) if other else change
    return tuple(merged.values())


def _joint_value(first: Change, second: Change, when: str) -> Expr:
    if first.kind != second.kind:
        raise InputError(f"'{first.kind}' and '{second.kind}' conflict on {first.target!r} {when}.")
    if first.kind == "scale":
        return first.value * second.value
    if first.kind == "add":
        return first.value + second.value
    if first.value is not second.value:
        raise InputError(f"two values conflict: {first.target!r} is set to both {when}.")
    return first.value


def _refuse_cross_references(changes: Sequence[Change]) -> None:
    """Some would expect the value from before the perturbation here, and some the value after it."""
    targets = {change.target for change in changes}
    for change in changes:
        for name in symbols_in([change.value]):
            if name in targets and name != change.target:
                raise InputError(
                    f"the formula for {change.target!r} uses {name!r}, which is changed at the same moment. "
                    f"Write the value that you mean in place of {name!r}."
                )


def _on_top_of(base: Protocol, recipe: Recipe, preequilibrate: bool) -> Protocol:
    """The recipe applied to a PEtab condition. Its `set` replaces the condition's value, in any period."""
    own = {change.target: change for change in recipe.changes}

    def adjusted(changes: Iterable[Change]) -> list[Change]:
        return [_overridden(change, own.get(change.target)) for change in changes]

    changes = {**own, **{change.target: change for change in adjusted(base.changes)}}
    steps = {step.time: {change.target: change for change in adjusted(step.changes)} for step in base.steps}
    for step in recipe.steps:
        if step.time < base.start:
            raise InputError(f"a step comes before its condition starts, at time {base.start:g}.")
        made = steps.setdefault(step.time, {})
        made |= {c.target: _overridden(made[c.target], c) if c.target in made else c for c in step.changes}
    if recipe.preequilibrate is None:
        preequilibrate = preequilibrate or base.preequilibrate
    else:
        preequilibrate = recipe.preequilibrate
    return replace(
        base,
        changes=tuple(changes.values()),
        steps=tuple(Step(time, tuple(steps[time].values())) for time in sorted(steps)),
        preequilibrate=preequilibrate,
    )


def _overridden(inherited: Change, own: Change | None) -> Change:
    """A PEtab condition only ever sets."""
    if own is None or own.kind == "set":
        return own or inherited
    value = inherited.value * own.value if own.kind == "scale" else inherited.value + own.value
    return replace(inherited, value=value)


def _limit_steps(count: int) -> None:
    if count > limits.STEPS:
        raise InputError(f"there are more steps than the limit of {limits.STEPS:,}.")


def times_in_words(times: Sequence[float]) -> str:
    if len(times) > _SHOWN_TIMES:
        return f"{len(times)} times from {format_number(times[0])} to {format_number(times[-1])}"
    return f"t = {', '.join(map(format_number, times))}"


def _in_words(spec: PerturbationSpec) -> str:
    parts = [f"as condition {spec.condition}"] if spec.condition else []
    parts += [f"start in {' or '.join(spec.start_state)}"] if spec.start_state else []
    parts += _changes_in_words(spec)
    parts += [f"{' and '.join(_changes_in_words(step))} at {times_in_words(step.at)}" for step in spec.steps]
    return "; ".join(parts)


def _changes_in_words(spec: ProtocolSpec | StepSpec) -> list[str]:
    return [
        template.format(target, value if isinstance(value, str) else format_number(value))
        for key, template in (
            ("set", "set {} to {}"),
            ("scale", "multiply {} by {}"),
            ("add", "add {1} to {0}"),
        )
        for target, value in getattr(spec, key, {}).items()
    ]
