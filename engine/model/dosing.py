"""Infusions, and steps at times that are formulas, in terms that `lower` knows: plain steps and events.

An infusion is a *pump*: a hidden constant that is added to its target's rate, set as the infusion begins and
set to 0 as it ends. A step whose time depends on unknowns is an event, which only its own protocols arm.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from engine.model.expr import (
    ONE,
    TIME,
    ZERO,
    Expr,
    apply,
    flatten,
    number,
    substitute,
    symbol,
    walk,
    where,
)
from engine.model.model import Model
from engine.model.protocol import Change, Protocol, Step, TimedStep
from engine.model.system import Event


def with_plain_steps(model: Model, protocols: Sequence[Protocol]) -> tuple[Model, Sequence[Protocol]]:
    """A model and protocols that behave the same, and have no timed steps."""
    if not any(protocol.timed for protocol in protocols):
        return model, protocols
    additions = _Additions(model)
    plain = [additions.plain(protocol.placed()) for protocol in protocols]
    return additions.model(), plain


class _Additions:
    """The pumps and events that the model gains. Protocols share them wherever they can."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._constants: dict[str, Expr] = {}
        self._pumps: dict[str, str] = {}  # each one's target
        self._events: dict[tuple, Event] = {}

    def model(self) -> Model:
        model = self._model
        rates, flows = dict(model.rates), dict(model.flows)
        for pump, target in self._pumps.items():
            if target in model.species and target not in model.rates:
                flows[target] = flows.get(target, ZERO) + symbol(pump) * model.volume(target)
            else:
                rates[target] = rates.get(target, ZERO) + symbol(pump)
        initial = {**model.initial, **self._constants}
        events = (*model.events, *self._events.values())
        return replace(model, initial=initial, rates=rates, flows=flows, events=events)

    def plain(self, protocol: Protocol) -> Protocol:
        steps: dict[float, list[Change]] = defaultdict(list, {s.time: [*s.changes] for s in protocol.steps})
        arming: list[Change] = []
        alike: Counter[tuple] = Counter()
        for step in self._instants(protocol.timed, protocol.start):
            if step.at.is_number:
                steps[step.at.value] += step.changes
            else:
                arming += self._arm(step, protocol.start, alike)
        changes = protocol.changes
        if arming and protocol.preequilibrate:  # its clock runs too, and must set nothing off
            steps[protocol.start] += arming
        else:
            changes += tuple(arming)
        plain = tuple(Step(time, tuple(steps[time])) for time in sorted(steps))
        return replace(protocol, changes=changes, steps=plain, timed=())

    def _instants(self, steps: Sequence[TimedStep], start: float) -> list[TimedStep]:
        """Each infusion as its two ends. A pump serves again once it is known to have stopped."""
        instants = [step for step in steps if step.over is ZERO]
        free_from: dict[str, list[float]] = defaultdict(list)  # by target, for each of its pumps
        for step in sorted((step for step in steps if step.over is not ZERO), key=_known_start):
            end = where(apply("le", step.at, start), start, step.at) + step.over  # none begins earlier
            for change in step.changes:
                pumps = free_from[change.target]
                index = next((k for k, free in enumerate(pumps) if free <= _known_start(step)), len(pumps))
                pumps[index : index + 1] = [end.value if end.is_number else math.inf]
                pump = f"@pump{index}:{change.target}"
                self._pumps[pump], self._constants[pump] = change.target, ZERO
                instants.append(TimedStep(step.at, _begun(change, pump, step.over)))
                instants.append(TimedStep(end, (Change(pump, "set", ZERO),)))
        return instants

    def _arm(self, step: TimedStep, start: float, alike: Counter[tuple]) -> list[Change]:
        """The changes that arm an event for this step. Steps that differ only in numbers share one."""
        formulas = [step.at, *(change.value for change in step.changes)]
        graph = tuple((op, name, args) for op, name, _, args in flatten(formulas))
        places = {node: place for place, node in enumerate(walk(formulas))}
        kinds = tuple((change.target, change.kind) for change in step.changes)
        shape = graph, tuple(places[formula] for formula in formulas), kinds, start
        alike[shape] += 1
        key = shape, alike[shape]
        name = self._events[key].name if key in self._events else f"@step{len(self._events)}"
        numbers = {node: symbol(f"{name}:{place}") for node, place in places.items() if node.is_number}
        if key not in self._events:
            self._constants |= {name: ZERO} | {constant.name: value for value, constant in numbers.items()}
            at, *operands = substitute(formulas, numbers)
            self._events[key] = _event(name, at, start, step.changes, operands)
        return [Change(name, "set", ONE), *(Change(c.name, "set", value) for value, c in numbers.items())]


def _begun(change: Change, pump: str, over: Expr) -> tuple[Change, ...]:
    """A length that is a formula may come out as 0, and the dose is then given at once. Below 0 it fails."""
    if over.is_number:
        return (Change(pump, "set", change.value / over),)
    lasts = apply("lt", ZERO, over)
    rate = where(lasts, change.value / where(lasts, over, ONE), ZERO)
    # The root is 0, or else NaN, which an export to PEtab could not write as such.
    at_once = where(lasts, ZERO, change.value + apply("sqrt", over))
    return Change(pump, "set", rate), replace(change, value=at_once)


def _known_start(step: TimedStep) -> float:
    return step.at.value if step.at.is_number else -math.inf


def _event(name: str, at: Expr, start: float, changes: Sequence[Change], operands: Sequence[Expr]) -> Event:
    # As for any step, a reading at its very time comes before it, except at the start.
    due = where(apply("le", at, start), number(start - 1), at)
    values: dict[str, Expr] = {}
    for change, operand in zip(changes, operands, strict=True):
        values[change.target] = change.applied(values.get(change.target, symbol(change.target)), operand)
    trigger = symbol(name) * apply("lt", due, TIME)
    # Two doses at one time must both count, so each sees the state that the other has left.
    return Event(name, trigger, tuple(values.items()), initially_true=False, values_from_trigger_time=False)
