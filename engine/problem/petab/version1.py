"""What version 1's conditions mean beyond their cells: references, and constants that follow them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from engine.model.definitions import resolve
from engine.model.expr import TIME, ZERO, Expr, substitute, symbol
from engine.model.model import Model
from engine.model.protocol import Change, Protocol, Step


def completed(stated: Protocol, model: Model) -> Protocol:
    """`stated` has one condition's cells as its changes, and a second's as a step after pre-equilibration."""
    first = _with_references_followed(stated.changes, model)
    if not stated.preequilibrate:
        return replace(stated, changes=first)
    second = _with_references_followed((change for step in stated.steps for change in step.changes), model)
    switch = {
        name: Change(name, "set", value)
        for name, value in v1_switch(model, _values(first), _values(second)).items()
    }
    # A factor on a variable applies to the value that it has reached.
    switch |= {c.target: c for c in second if c.kind != "set" and not _is_constant(c.target, model)}
    return replace(stated, changes=first, steps=(Step(0.0, tuple(switch.values())),) if switch else ())


def v1_switch(model: Model, before: Mapping[str, Expr], after: Mapping[str, Expr]) -> dict[str, Expr]:
    """In version 1 only the state outlasts pre-equilibration. Each constant becomes what it would have been
    without it: the new condition's value, or else the model's own, with initial assignments done afresh."""
    kept = model.parameters.keys() - before.keys() - after.keys()
    definitions = {name: value for name, value in model.initial.items() if value and name not in kept}
    definitions |= {**model.rules, TIME.name: ZERO}
    plain = resolve(definitions)

    def values_under(condition: Mapping[str, Expr]) -> dict[Expr, Expr]:
        return resolve(definitions | dict(zip(condition, substitute(condition.values(), plain), strict=True)))

    old, new = values_under(before), values_under(after)
    constants = [name for name in model.initial if _is_constant(name, model)]
    changed = [name for name in constants if old.get(symbol(name)) is not new.get(symbol(name))]
    return {name: new[symbol(name)] for name in (*after, *changed) if symbol(name) in new}


def _with_references_followed(changes: Iterable[Change], model: Model) -> tuple[Change, ...]:
    """A cell that names a constant means its value under the same condition, as the petab library maps it."""
    by_target = {change.target: change for change in changes}
    values = _values(by_target.values())
    references = {
        target: value
        for target, value in values.items()
        if value.op == "symbol" and value.name in values and value.name != target
        if _is_constant(value.name, model)
    }
    for target, last in resolve(references).items():
        by_target[target.name] = Change(target.name, "set", values[last.name])
    return tuple(by_target.values())


def _values(changes: Iterable[Change]) -> dict[str, Expr]:
    return {change.target: change.applied(symbol(change.target), change.value) for change in changes}


def _is_constant(name: str, model: Model) -> bool:
    return name not in model.driven and name not in model.species
