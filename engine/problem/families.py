"""A menu entry with something left to choose is a *family*. With its settings it is an experiment."""

import hashlib
import json
from dataclasses import replace

import numpy as np

from engine.decimals import format_number
from engine.errors import InputError, nearest
from engine.model.expr import evaluate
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
    """Values need not be allowed ones, since a result records what was done: see `objections`."""
    settings = _complete(family, values)
    if not settings:
        return family
    kinds = {setting.name: setting.kind for setting in family.free}
    sweep = {
        name: tuple(np.ravel(settings.get(name, doses)).tolist()) for name, doses in family.sweep.items()
    }
    own = {name: value for name, value in settings.items() if kinds[name] in ("number", "profile")}
    return replace(
        family,
        id=f"{family.id}@{_label(family, settings)}",
        price=_price(family, own),
        series=tuple(series_of(problem, family, own, sweep, settings.get(TIMES))),
        description=f"{family.description} {_in_words(settings)}",
        free=(),
        settings=settings,
        sweep=sweep,
        price_formula=None,
    )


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


def _complete(family: Experiment, values: Values) -> Chosen:
    names = [setting.name for setting in family.free]
    for name in values:
        if name not in names:
            has = f"Its settings are {', '.join(names)}." if names else "It has none."
            raise InputError(f"'{family.id}' has no setting '{name}'.{nearest(name, names)} {has}")
    settings: Chosen = {}
    for setting in family.free:
        if setting.name not in values:
            raise InputError(missing(family, setting))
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
        if family.free[0].values or len(spelled) <= _LONGEST_SPELLING:
            return spelled
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    return f"s{digest[:_CODE_LENGTH]}"


def _price(family: Experiment, own: Values) -> float:
    if family.price_formula is None:
        return family.price
    inputs = {INPUT + name: value for name, value in as_inputs(own).items()}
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
    for setting in family.free:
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
