"""SBML events as formulas. Where the order of simultaneous events could matter, the lanes give the job up."""

from collections.abc import Sequence
from itertools import combinations

from engine.model.expr import ZERO, Expr, apply, substitute, symbol, symbols_in, where
from engine.model.system import Event

MOST_EVENTS = 200


def flags(events: Sequence[Event]) -> list[Expr]:
    """For each event whether its trigger was true when last seen, then for each whether it fires now."""
    return [symbol(f"@{kind}{k}") for kind in ("was", "fires") for k in range(len(events))]


def look_at_triggers(events: Sequence[Event], triggers: Sequence[Expr]) -> list[Expr]:
    """Whether any event fires, whether two fire that interfere, and then the new flags."""
    true = [where(trigger, 1, 0) for trigger in triggers]
    fires = [apply("lt", was, now) for was, now in zip(flags(events), true, strict=False)]
    watched = set(symbols_in(event.trigger for event in events))
    written = [{name for name, *_ in (*event.assignments, *event.rescalings)} for event in events]
    touched = [
        names | watched | set(symbols_in(e.formulas)) for e, names in zip(events, written, strict=True)
    ]
    clashes = [
        fires[i] * fires[k]
        for i, k in combinations(range(len(events)), 2)
        if written[i] & touched[k] or written[k] & touched[i]
    ]
    return [sum(fires, ZERO), sum(clashes, ZERO), *true, *fires]


def after_firing(events: Sequence[Event], states: Sequence[Expr]) -> list[Expr]:
    result = {state: state for state in states}
    for event, fires in zip(events, flags(events)[len(events) :], strict=True):
        assigned = {symbol(name): value for name, value in event.assignments}
        new = dict(assigned)
        for name, before, after in event.rescalings:
            (after,) = substitute([after], assigned)
            state = symbol(name)
            new[state] = new.get(state, state) * (before / after)
        result |= {state: where(fires, value, result[state]) for state, value in new.items()}
    return list(result.values())
