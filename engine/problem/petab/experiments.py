"""What is simulated: version 1's pairs of conditions, and version 2's sequences of periods."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from petab.v1 import C as V1
from petab.v2 import C as V2

from engine.errors import nearest
from engine.files import placed
from engine.model.model import Model
from engine.model.protocol import Change, Protocol, Step
from engine.problem.petab.conditions import Condition
from engine.problem.petab.files import Files
from engine.problem.petab.names import unused
from engine.problem.petab.rows import Row, read_rows
from engine.problem.petab.version1 import completed

UNPERTURBED = "unperturbed"  # for the measurements that name no experiment


@dataclass(frozen=True)
class Experiments:
    protocols: dict[str, Protocol]
    stated: dict[str, Protocol]  # without what version 1 implies
    of_rows: list[str]  # the experiment of each measurement


def v1_experiments(
    conditions: Mapping[str, Condition], measurements: Sequence[Row], model: Model
) -> Experiments:
    """An experiment has its condition's name, unless that is measured after several pre-equilibrations."""
    pairs = [_v1_pair(row, conditions) for row in measurements]
    uses = Counter(name for _, name in set(pairs))
    stated = {name: Protocol(_changes(condition)) for name, condition in conditions.items()}
    names = {}
    for before, name in dict.fromkeys(pairs):
        names[before, name] = (
            name if uses[name] == 1 or not before else unused(f"{name}_after_{before}", stated)
        )
        if before:
            # A parameter that only the first condition sets goes back to the model's value.
            own = {n: model.initial[n] for n in conditions[before] if n in model.parameters}
            after = {n: value for n, value in own.items() if value and not math.isnan(value.value)}
            stated[names[before, name]] = Protocol(
                _changes(conditions[before]), _step(0.0, after | conditions[name]), preequilibrate=True
            )
    protocols = {}
    for name, protocol in stated.items():
        with placed(f"condition '{name}'"):
            protocols[name] = completed(protocol, model)
    return Experiments(protocols, stated, [names[pair] for pair in pairs])


def _v1_pair(row: Row, conditions: Mapping[str, Condition]) -> tuple[str, str]:
    before = row.optional(V1.PREEQUILIBRATION_CONDITION_ID, conditions)
    name = row.required(V1.SIMULATION_CONDITION_ID)
    if before:
        _find(row, V1.PREEQUILIBRATION_CONDITION_ID, conditions, "condition")
    _find(row, V1.SIMULATION_CONDITION_ID, conditions, "condition")
    return before, name


def v2_experiments(
    files: Files, conditions: Mapping[str, Condition], measurements: Sequence[Row]
) -> Experiments:
    periods: dict[str, dict[float, Condition]] = defaultdict(lambda: defaultdict(dict))
    for row in read_rows(files.tables["experiment"], V2.EXPERIMENT_ID, V2.TIME, V2.CONDITION_ID):
        time = row.number(V2.TIME, infinite=True)
        if time == math.inf:
            raise row.refusal("a period cannot start at inf. A pre-equilibration starts at -inf.", V2.TIME)
        period = periods[row.identifier(V2.EXPERIMENT_ID)][time]
        if row.optional(V2.CONDITION_ID, conditions):
            condition = conditions[_find(row, V2.CONDITION_ID, conditions, "condition")]
            if twice := sorted(period.keys() & condition.keys()):
                raise row.refusal(f"another condition also sets '{twice[0]}' at this time.", V2.CONDITION_ID)
            period.update(condition)
    protocols = {name: _v2_protocol(each) for name, each in periods.items()}
    plain = unused(UNPERTURBED, protocols)
    names = [
        _find(row, V2.EXPERIMENT_ID, protocols, "experiment")
        if row.optional(V2.EXPERIMENT_ID, protocols)
        else plain
        for row in measurements
    ]
    protocols |= {plain: Protocol()} if plain in names else {}
    return Experiments(protocols, protocols, names)


def _v2_protocol(periods: Mapping[float, Condition]) -> Protocol:
    first, *later = sorted(periods)
    start = next(filter(math.isfinite, (first, *later)), 0.0)
    steps = tuple(step for time in later for step in _step(time, periods[time]))
    read_after = any(step.time > start for step in steps)
    return Protocol(_changes(periods[first]), steps, first == -math.inf, start, read_after)


def _step(time: float, condition: Condition) -> tuple[Step, ...]:
    return (Step(time, _changes(condition)),) if condition else ()


def _changes(condition: Condition) -> tuple[Change, ...]:
    return tuple(Change(target, "set", value) for target, value in condition.items())


def _find(row: Row, column: str, known: Mapping[str, object], kind: str) -> str:
    name = row.text(column)
    if name not in known:
        raise row.refusal(f"there is no {kind} '{name[:60]}'.{nearest(name, known)}", column)
    return name
