"""A menu entry with something left to choose is a *family*. With its settings it is an experiment."""

import hashlib
import json
import re
from dataclasses import replace

import numpy as np

from engine.decimals import format_number
from engine.errors import InputError, nearest
from engine.model.expr import evaluate, symbols_in
from engine.model.protocol import INPUT
from engine.problem.binding import distinct_series
from engine.problem.conditions import Conditions, as_numbers
from engine.problem.observation import Series
from engine.problem.problem import Experiment, Problem
from engine.problem.setting import TIMES, Setting, Values, as_inputs, tidy
from engine.record.events import Chosen
from engine.record.ids import spell_settings

_CODE_LENGTH = 8  # hex digits: among a thousand settings of one entry, two share a code once in 10,000 runs
_LONGEST_SPELLING = 32  # of the times from a window, in an id


def with_settings(problem: Problem, family: Experiment, values: Values) -> Experiment:
    """With only some of them, it is a narrower family.

    Values need not be allowed ones, since a result records what was done: see `objections`.
    """
    settings = _in_order(family, values)
    if not settings:
        return family
    kinds = {setting.name: setting.kind for setting in family.free}
    sweep = {
        name: tuple(np.ravel(settings.get(name, doses)).tolist()) for name, doses in family.sweep.items()
    }
    own = {name: value for name, value in settings.items() if kinds[name] in ("number", "profile")}
    price = _price(family, own)
    return replace(
        family,
        id=f"{family.id}@{_label(family, settings)}",
        price=family.price if price is None else price,
        series=tuple(series_of(problem, family, own, sweep, settings.get(TIMES))),
        description=f"{family.description} {_in_words(settings)}",
        free=tuple(setting for setting in family.free if setting.name not in settings),
        settings=settings,
        sweep=sweep,
        price_formula=family.price_formula if price is None else None,
    )


def changed(settings: Chosen, changes: Chosen) -> Chosen:
    """`T[2]` is the second of the values of T."""
    new = dict(settings)
    for name, value in changes.items():
        if not (entry := re.fullmatch(r"(.+)\[(\d{1,9})\]", name)):
            new[name] = value
            continue
        numbers, place = new.get(entry[1]), int(entry[2])
        if not (isinstance(numbers, list) and 1 <= place <= len(numbers)):
            raise InputError(f"There is no {name} to change. The values of a list are counted from 1.")
        new[entry[1]] = [*numbers[: place - 1], *as_numbers(name, value, 1), *numbers[place:]]
    return new


def series_of(
    problem: Problem, family: Experiment, own: Values, sweep: dict[str, tuple[float, ...]], times: object
) -> list[Series]:
    conditions, curves = Conditions.of(problem), []
    grid = family.series[0].times
    if times is not None:
        grid = np.repeat(np.ravel(np.array(times)), len(grid) // len(np.unique(grid)))
    for series in distinct_series(family):
        names = [setting.name for setting in problem.varied.get(series.perturbation, ())]
        given = {name: own[name] for name in names if name in own}
        curves.append(conditions.series(replace(series, times=grid), given))
    return conditions.across(curves, sweep)


def _in_order(family: Experiment, values: Values) -> Chosen:
    names = [setting.name for setting in family.free]
    for name in values:
        if name not in names:
            has = f"Its settings are {', '.join(names)}." if names else "It has none."
            raise InputError(f"'{family.id}' has no setting '{name}'.{nearest(name, names)} {has}")
    settings: Chosen = {}
    for setting in (setting for setting in family.free if setting.name in values):
        given = values[setting.name]
        if setting.kind == "times" and not len(np.unique(given)) == np.size(given) == setting.size:
            raise InputError(f"'{family.id}' takes {setting.size} different times.")
        numbers = as_numbers(setting.name, given, setting.size)
        if setting.kind == "times" and min(numbers) < 0:
            raise InputError("a sampling time cannot be negative.")
        if np.isnan(numbers).any():
            raise InputError(f"{setting.name!r} takes numbers, not nan.")
        in_order = list(numbers) if setting.kind == "profile" else sorted(numbers)
        settings[setting.name] = numbers[0] if setting.kind == "number" else in_order
    return settings


def missing(family: Experiment, setting: Setting) -> str:
    if setting.kind == "times" and len(family.free) == 1:
        return f"Give the {setting.size} sampling times too: {family.id}@T1,T2,..."
    example = "VALUE" if setting.size == 1 else f"V1,V2,... with {setting.size} values"
    return f"'{family.id}' needs a value for '{setting.name}'. Give it as --set {setting.name}={example}."


def _label(family: Experiment, settings: Chosen) -> str:
    """Chosen times alone are spelled out. Anything else gets a code, which the journal can look up."""
    if list(settings) == [TIMES]:
        spelled = ",".join(map(format_number, np.ravel(settings[TIMES])))
        if family.free[-1].values or len(spelled) <= _LONGEST_SPELLING:
            return spelled
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    return f"s{digest[:_CODE_LENGTH]}"


def _price(family: Experiment, own: Values) -> float | None:
    """None while it depends on a setting that is still free."""
    if family.price_formula is None:
        return family.price
    inputs = {INPUT + name: value for name, value in as_inputs(own).items()}
    if not inputs.keys() >= set(symbols_in([family.price_formula])):
        return None
    price = tidy(evaluate([family.price_formula], inputs)[0])
    if not 0 <= price < np.inf:
        raise InputError(f"With these settings the price of '{family.id}' would be {price:g}.")
    return price


def _in_words(settings: Chosen) -> str:
    if list(settings) == [TIMES]:
        return f"The chosen times are {', '.join(map(format_number, np.ravel(settings[TIMES])))}."
    return f"The settings are {spell_settings(settings)}."


def objections(family: Experiment, settings: Values) -> list[str]:
    """Where these settings are outside what the campaign allows. A value between two steps is not."""
    found = []
    for setting in (setting for setting in family.free if setting.name in settings):
        numbers = np.ravel(settings[setting.name])
        what = "the time " if setting.kind == "times" else f"{setting.name} = "
        for value in numbers:
            lack = f"'{family.id}' does not offer {what}{format_number(value)}."
            if setting.values and value not in setting.values:
                closest = min(setting.values, key=lambda listed: abs(listed - value))
                found.append(f"{lack} The nearest is {format_number(closest)}.")
            elif not setting.lower <= value <= setting.upper:
                bounds = f"{format_number(setting.lower)} and {format_number(setting.upper)}"
                found.append(f"{lack} Its bounds are {bounds}.")
        if setting.kind == "times" and (np.diff(numbers) < setting.spacing * (1 - 1e-9)).any():
            found.append(f"The times of '{family.id}' must be at least {setting.spacing:g} apart.")
    return found
