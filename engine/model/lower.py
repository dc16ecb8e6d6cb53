"""A model and all its protocols become one System, so that one kernel serves a whole campaign."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from engine.errors import InputError
from engine.model.collector import collector_paused
from engine.model.definitions import reachable, resolve
from engine.model.dosing import with_plain_steps
from engine.model.equations import Equations, at_start, factor_on, state
from engine.model.expr import ONE, TIME, Expr, number, substitute, symbol, symbols_in
from engine.model.landmarks import with_landmarks
from engine.model.model import Model
from engine.model.protocol import INPUT, Change, Protocol
from engine.model.system import Event, Schedule, System
from engine.model.variants import SettingsTable

_MOST_COMPOUNDED = 4  # a constant that is scaled or added to more often is cheaper as a state
_UNSET, _UNKNOWN = "@unset:", "@unknown:"

Variants = defaultdict[str, defaultdict[Expr, list[int]]]  # by quantity, each formula with its rows


@dataclass(frozen=True)
class _Course:
    """A protocol as periods, each with its row of the settings and the changes made on entering it."""

    starts: list[float]
    changes: list[list[Change]]
    rows: range


@collector_paused()
def lower(
    model: Model, unknowns: Sequence[str], protocols: Sequence[Protocol], formulas: Sequence[Expr]
) -> tuple[System, list[Schedule]]:
    """An unknown is a parameter, a variable's initial value, or a name that only formulas use."""
    model.check_settable(unknowns)
    initial = {**model.initial, **{name: symbol(_UNKNOWN + name) for name in unknowns}}
    for name, formula in model.as_varied.items():
        initial[name] = substitute([formula], {symbol(name): initial[name] or symbol(_UNSET + name)})[0]
    model = replace(model, initial=initial)
    for protocol in protocols:
        model.check(protocol)
    model, protocols = with_plain_steps(*_with_rule_factors(model, protocols))
    courses = _courses(protocols or [Protocol()])
    equations = Equations(model, _stepped_states(model, courses))
    settings = SettingsTable(courses[-1].rows.stop)
    for course, protocol in zip(courses, protocols, strict=False):
        for name, value in protocol.inputs:
            settings.give(INPUT + name, course.rows, value)
    starts = _starting_values(model, courses, settings)
    constants, jumps = _follow_steps(equations, courses, starts, settings)
    system = System(
        states=tuple(each.name for each in equations.states.values()),
        unknowns=tuple(unknowns),
        settings=(),
        initial=tuple(starts[symbol(name)] for name in equations.states),
        rates=tuple(
            with_landmarks(substitute(equations.rates(), constants), list(equations.states.values()))
        ),
        jumps=tuple(jumps),
        readouts=tuple(substitute(equations.write_out(formulas), constants)),
        events=tuple(_in_event(equations.event(event), constants) for event in model.events),
    )
    names, table = settings.table(_check_symbols(system, model))
    system = _in_system(system, {symbol(_UNKNOWN + name): symbol(name) for name in unknowns})
    return replace(system, settings=names), [
        Schedule(
            np.array(course.starts),
            table[course.rows],
            protocol.read_after_steps,
            _in_cycle(course, protocol),
        )
        for course, protocol in zip(courses, protocols, strict=False)
    ]


def _courses(protocols: Sequence[Protocol]) -> list[_Course]:
    periods = []
    for protocol in protocols:
        steps: dict[float, list[Change]] = {protocol.start: []} if protocol.preequilibrate else {}
        for step in protocol.steps:
            steps.setdefault(step.time, []).extend(step.changes)
        if protocol.cycle:
            if protocol.preequilibrate:
                raise InputError("doses at a steady state cannot follow a pre-equilibration")
            steps.setdefault(protocol.start + protocol.cycle, [])
        times = sorted(steps)
        first = -math.inf if protocol.preequilibrate else protocol.start
        periods.append(([float(first), *times], [list(protocol.changes), *(steps[t] for t in times)]))
    bounds = pairwise(accumulate((len(starts) for starts, _ in periods), initial=0))
    return [_Course(*each, range(*rows)) for each, rows in zip(periods, bounds, strict=True)]


def _in_cycle(course: _Course, protocol: Protocol) -> int:
    return course.starts.index(protocol.start + protocol.cycle) if protocol.cycle else 0


def _with_rule_factors(model: Model, protocols: Sequence[Protocol]) -> tuple[Model, Sequence[Protocol]]:
    """A rule's value is scaled through a hidden constant, which the protocols then change in its place."""
    targets = {change.target for protocol in protocols for change in protocol.all_changes}
    factors = {name: factor_on(name) for name in model.rules if name in targets}
    if not factors:
        return model, protocols

    def redirect(changes: Iterable[Change]) -> tuple[Change, ...]:
        return tuple(replace(c, target=factors[c.target].name) if c.target in factors else c for c in changes)

    scaled = replace(
        model,
        initial={**model.initial, **{factor.name: ONE for factor in factors.values()}},
        rules={**model.rules, **{name: model.rules[name] * factor for name, factor in factors.items()}},
    )
    return scaled, [
        replace(
            protocol,
            changes=redirect(protocol.changes),
            steps=tuple(replace(step, changes=redirect(step.changes)) for step in protocol.steps),
            timed=tuple(replace(step, changes=redirect(step.changes)) for step in protocol.timed),
        )
        for protocol in protocols
    ]


def _stepped_states(model: Model, courses: list[_Course]) -> set[str]:
    """The constants whose values after steps cannot be told from the unknowns and a few numbers."""
    by_course = [[change for changes in course.changes[1:] for change in changes] for course in courses]
    distinct = {change for changes in by_course for change in changes}
    unsteady = {*model.changing, *model.diluted, *(change.target for change in distinct)}
    names = {c.target for c in distinct if unsteady & reachable(symbols_in([c.value]), model.rules)}
    for changes in by_course:
        counts = Counter(change.target for change in changes if change.kind != "set")
        names.update(name for name, count in counts.items() if count > _MOST_COMPOUNDED)
    return names


def _new_variants() -> Variants:
    return defaultdict(lambda: defaultdict(list))


def _starting_values(model: Model, courses: list[_Course], settings: SettingsTable) -> dict[Expr, Expr]:
    """Every quantity at the very start. A change's own formula speaks of the unperturbed model."""
    clocks: dict[Expr, list[int]] = defaultdict(list)
    changes: dict[str, dict[tuple[Change, ...], list[int]]] = defaultdict(lambda: defaultdict(list))
    for course in courses:
        clocks[number(course.starts[0] if math.isfinite(course.starts[0]) else 0)] += course.rows
        by_target = defaultdict(list)
        for change in course.changes[0]:
            by_target[change.target].append(change)
        for target, its_changes in by_target.items():
            changes[target][tuple(its_changes)] += course.rows
    definitions = {name: value or symbol(_UNSET + name) for name, value in model.initial.items()}
    definitions |= {**model.rules, TIME.name: settings.merge(TIME, clocks)}
    unperturbed = resolve(definitions)

    def perturb(name: str, usual: Expr) -> Expr:
        if name not in changes:
            return usual
        variants: dict[Expr, list[int]] = defaultdict(list)
        for its_changes, rows in changes[name].items():
            value = usual
            for change in its_changes:
                value = change.applied(value, substitute([change.value], unperturbed)[0])
            variants[value] += rows
        return settings.merge(usual, variants)

    return resolve(definitions, perturb) if changes else unperturbed


def _follow_steps(
    equations: Equations, courses: list[_Course], starts: Mapping[Expr, Expr], settings: SettingsTable
) -> tuple[dict[Expr, Expr], list[Expr]]:
    """What each constant's symbol stands for in any period, and each state's jump on entering a period."""
    fixed = {symbol(name): starts[symbol(name)] for name in equations.model.initial}
    fixed |= {at_start(name): starts[symbol(name)] for name in equations.model.compartments}
    constants, jumps = _new_variants(), _new_variants()
    for course in courses:
        before, stepped = fixed, dict[str, Expr]()
        for row, changes in zip(course.rows[1:], course.changes[1:], strict=True):
            values = _values_after(equations, changes, before)
            stepped |= {name: value for name, value in values.items() if name not in equations.states}
            after = fixed | {symbol(name): value for name, value in stepped.items()}
            for name, value in equations.jump(values, before, after).items():
                jumps[name][value].append(row)
            for name, value in stepped.items():
                constants[name][value].append(row)
            before = after
    merged = {symbol(name): settings.merge(fixed[symbol(name)], each) for name, each in constants.items()}
    return fixed | merged, [
        settings.merge(state(name), jumps[name]) if name in jumps else state(name)
        for name in equations.states
    ]


def _values_after(
    equations: Equations, changes: list[Change], before: Mapping[Expr, Expr]
) -> dict[str, Expr]:
    values: dict[str, Expr] = {}
    for change in changes:
        old, operand = substitute(equations.write_out([symbol(change.target), change.value]), before)
        values[change.target] = change.applied(values.get(change.target, old), operand)
    return values


def _in_event(event: Event, values: Mapping[Expr, Expr]) -> Event:
    def write(formula: Expr) -> Expr:
        return substitute([formula], values)[0]

    return replace(
        event,
        trigger=write(event.trigger),
        priority=event.priority and write(event.priority),
        assignments=tuple((name, write(value)) for name, value in event.assignments),
        rescalings=tuple((name, write(times), write(over)) for name, times, over in event.rescalings),
    )


def _in_system(system: System, values: Mapping[Expr, Expr]) -> System:
    return replace(
        system,
        initial=tuple(substitute(system.initial, values)),
        rates=tuple(substitute(system.rates, values)),
        jumps=tuple(substitute(system.jumps, values)),
        readouts=tuple(substitute(system.readouts, values)),
        events=tuple(_in_event(event, values) for event in system.events),
    )


def _check_symbols(system: System, model: Model) -> set[str]:
    """The symbols in use, which must all be the engine's own."""
    formulas = [*system.initial, *system.rates, *system.jumps, *system.readouts]
    used = symbols_in([*formulas, *(formula for event in system.events for formula in event.formulas)])
    missing = [name.removeprefix(_UNSET) for name in used if name.startswith(_UNSET) or name[0] != "@"]
    if missing:
        source = model.files[0] if model.files else model.name
        raise InputError(f"{source}: no value is given for {', '.join(map(repr, missing))}")
    return set(used)
