"""A protocol becomes PEtab's periods, whose conditions can only set."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from engine.exchange.export.layout import ModelLayout
from engine.model.definitions import resolve
from engine.model.expr import TIME, Expr, number, substitute, symbol
from engine.model.protocol import Change, Protocol
from engine.problem.petab.conditions import Condition

Periods = dict[float, Condition]


@dataclass(frozen=True, eq=False)
class Course:
    """The first condition holds nothing but table entries. `start` has every quantity's value under it."""

    periods: Periods
    start: Mapping[Expr, Expr]


def course_of(protocol: Protocol, until: float, given: Condition, layout: ModelLayout) -> Course:
    """Leaves out the steps from `until` on. `given` are starting values that the SBML file cannot hold."""
    model = layout.model
    clock = number(0 if protocol.preequilibrate else protocol.start)
    definitions = {name: value for name, value in model.initial.items() if value}
    definitions |= {**model.rules, **given, TIME.name: clock}
    changes = [layout.change(change) for change in protocol.changes]
    start = _starting_values(definitions, changes)
    first = {name: start[symbol(name)] for name in (*given, *(change.target for change in changes))}

    steps: dict[float, list[Change]] = defaultdict(list)
    for step in protocol.steps:
        if step.time < until:
            steps[step.time] += map(layout.change, step.changes)
    later = {time: _after(steps[time]) for time in sorted(steps)}
    if protocol.preequilibrate:
        return Course({-math.inf: first, protocol.start: {}, **later}, start)
    if opening := later.pop(protocol.start, None):
        first |= dict(zip(opening, substitute(opening.values(), start), strict=True))
        # Initial assignments come before such a step, but would come after the condition.
        redone = resolve(definitions | first)
        moved = [name for name in model.initial if redone.get(symbol(name)) is not start.get(symbol(name))]
        first = {name: start[symbol(name)] for name in moved if name not in opening} | first
    return Course({protocol.start: first, **later}, start)


def _starting_values(definitions: Mapping[str, Expr], changes: list[Change]) -> dict[Expr, Expr]:
    """A change's own formula speaks of the unperturbed model."""
    by_target: dict[str, list[tuple[Change, Expr]]] = defaultdict(list)
    for change, operand in zip(
        changes, substitute([c.value for c in changes], resolve(definitions)), strict=True
    ):
        by_target[change.target].append((change, operand))

    def perturb(name: str, value: Expr) -> Expr:
        for change, operand in by_target.get(name, ()):
            value = change.applied(value, operand)
        return value

    return resolve({**dict.fromkeys(by_target, number(math.nan)), **definitions}, perturb)


def _after(changes: list[Change]) -> Condition:
    values: Condition = {}
    for change in changes:
        values[change.target] = change.applied(values.get(change.target, symbol(change.target)), change.value)
    return values
