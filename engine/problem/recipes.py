"""Changes and steps, merged into one protocol or refused as a conflict."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from engine import limits
from engine.errors import InputError
from engine.model.definitions import reachable, resolve
from engine.model.expr import Expr, substitute, symbols_in
from engine.model.protocol import Change, Protocol, Step, TimedStep
from engine.problem.scope import Scope
from engine.problem.setting import Setting
from engine.problem.vary import joined


@dataclass(frozen=True)
class Recipe:
    """A protocol as its own keys give it. What they leave open (None) falls to the campaign."""

    changes: tuple[Change, ...] = ()
    steps: tuple[Step, ...] = ()
    preequilibrate: bool | None = None
    condition: str | None = None
    timed: tuple[TimedStep, ...] = ()
    varied: tuple[Setting, ...] = ()


def merge(recipes: Sequence[Recipe]) -> Recipe:
    """All at once. Factors multiply and doses add; where the order would matter, that is a conflict."""
    by_time: dict[float, list[Change]] = defaultdict(list)
    for step in (step for recipe in recipes for step in recipe.steps):
        by_time[step.time] += step.changes
    timed = tuple(step for recipe in recipes for step in recipe.timed)
    limit_steps(len(by_time) + len(timed))
    flags = {recipe.preequilibrate for recipe in recipes} - {None}
    conditions = {recipe.condition for recipe in recipes} - {None}
    if len(flags) > 1 or len(conditions) > 1:
        raise InputError(f"its parts conflict on '{'preequilibrate' if len(flags) > 1 else 'condition'}'.")
    return Recipe(
        _together((change for recipe in recipes for change in recipe.changes), "at the start"),
        tuple(Step(time, _together(by_time[time], f"at time {time:g}")) for time in sorted(by_time)),
        next(iter(flags), None),
        next(iter(conditions), None),
        timed,
        joined(setting for recipe in recipes for setting in recipe.varied),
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


def settle_cross_references(changes: Sequence[Change], scope: Scope) -> tuple[Change, ...]:
    """Where a formula uses a known quantity that is `set` to a number beside it, it gets that number.

    Of any other quantity that changes with it, some would expect the old value and some the new.
    """
    numbers = {c.target: c.value for c in changes if c.is_plain}
    numbers = {name: value for name, value in numbers.items() if name not in scope.unknowns}
    targets = {change.target for change in changes}

    def settled(change: Change) -> Change:
        through = {name: f for name, f in scope.computed.items() if name not in targets}
        used = reachable(symbols_in([change.value]), through) - {change.target}
        for name in sorted((used & targets) - numbers.keys()):
            raise InputError(
                f"the formula for {change.target!r} uses {name!r}, which is changed at the same moment. "
                f"Write the value that you mean in place of {name!r}."
            )
        if used.isdisjoint(targets):
            return change
        meanings = resolve({name: f for name, f in (through | numbers).items() if name in used})
        return replace(change, value=substitute([change.value], meanings)[0], written=change.value)

    return tuple(change if change.value.is_number else settled(change) for change in changes)


def with_changes(base: Protocol, changes: Iterable[Change], treatments: Collection[str] = ()) -> Protocol:
    """A `set` replaces a PEtab condition's value in any period, and a `scale` multiplies it.

    A new value of one of the `treatments` waits until the pre-equilibration is over.
    """
    own = {change.target: change for change in changes}
    lasting = {target: change for target, change in own.items() if target not in treatments}
    first = lasting | {c.target: _overridden(c, lasting.get(c.target)) for c in base.changes}
    steps = {
        step.time: [_overridden(change, own.get(change.target)) for change in step.changes]
        for step in base.steps
    }
    placed = {*lasting, *(change.target for step in base.steps for change in step.changes)}
    for change in (change for target, change in own.items() if target not in placed):
        steps.setdefault(base.start, []).append(change)
    return replace(
        base,
        changes=tuple(first.values()),
        steps=tuple(Step(time, tuple(steps[time])) for time in sorted(steps)),
    )


def on_top_of(base: Protocol, recipe: Recipe, preequilibrate: bool) -> Protocol:
    """The recipe applied to a PEtab condition, or to the model as it is."""
    base = with_changes(base, recipe.changes)
    steps = {step.time: {change.target: change for change in step.changes} for step in base.steps}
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
        steps=tuple(Step(time, tuple(steps[time].values())) for time in sorted(steps)),
        preequilibrate=preequilibrate,
        timed=base.timed + recipe.timed,
    )


def _overridden(inherited: Change, own: Change | None) -> Change:
    """What is inherited is a `set`, or a factor on a treatment."""
    if own is None or own.kind == "set":
        return own or inherited
    if inherited.kind != "set":
        return replace(inherited, value=_joint_value(inherited, own, "at the start"))
    value = inherited.value * own.value if own.kind == "scale" else inherited.value + own.value
    return replace(inherited, value=value)


def limit_steps(count: int) -> None:
    if count > limits.STEPS:
        raise InputError(f"there are more steps than the limit of {limits.STEPS:,}.")
