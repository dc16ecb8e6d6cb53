"""`vary`, `series` and `choose_times` become settings, and a price becomes a formula of them."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Literal

import numpy as np

from engine import limits
from engine.arrays import Floats
from engine.errors import InputError
from engine.model.definitions import reachable
from engine.model.expr import TIME, Expr, evaluate, number, substitute, symbol, symbols_in
from engine.model.protocol import INPUT, Change, Protocol, Step, input_symbol
from engine.problem.keys import require, under
from engine.problem.schema.menu import AssaySpec
from engine.problem.schema.vary import RangeSpec, SeriesSpecs, VarySpec
from engine.problem.scope import Scope
from engine.problem.setting import TIMES, Setting, as_inputs, input_names, tidy

_RESERVED = (TIMES, "time", "perturbation", "observable", "value", "experiment")
_TRIED = 512  # combinations of the settings' extremes and middles, at which formulas of them are checked


def varied(specs: Mapping[str, VarySpec], scope: Scope) -> tuple[Setting, ...]:
    settings = []
    for name, spec in specs.items():
        with under("vary", name):
            if name.casefold() in _RESERVED:
                raise InputError(f"{name!r} has a meaning of its own in a result. Choose another name.")
            if name in scope.symbols:
                scope.model.check_settable([name])
                if len(spec.at) > 1:
                    _check_it_is_followed(name, scope)
            elif spec.at or not name.isidentifier():
                require(
                    name,
                    scope.symbols,
                    "a quantity of the model" + ", which a profile must be" * bool(spec.at),
                )
            kind: Literal["profile", "number"] = "profile" if spec.at else "number"
            settings.append(_setting(name, kind, spec, size=len(spec.at) or 1, at=tuple(spec.at)))
    return joined(settings)


def _check_it_is_followed(name: str, scope: Scope) -> None:
    """With `k = A * exp(-E / T)`, k keeps its first value whatever T does later."""
    model = scope.model
    in_time = [*model.rates.values(), *model.flows.values(), *(f for e in model.events for f in e.formulas)]
    followed = reachable(symbols_in(in_time), model.rules)
    frozen = {each: value for each, value in scope.computed.items() if each not in model.rules}
    for each in sorted(followed & frozen.keys() - model.driven) if name not in followed else ():
        if name in reachable([each], frozen, model.rules):
            raise InputError(
                f"the model computes {each!r} from {name!r} only once, at the start, so a profile would "
                "have no effect. Make it a rule, with := in Antimony."
            )


def _setting(name: str, kind: Any, spec: RangeSpec, **more: Any) -> Setting:
    lower, upper = spec.bounds or (spec.values[0], spec.values[-1])
    return Setting(name, kind, lower, upper, spec.step or 0.0, tuple(spec.values), **more)


def joined(settings: Iterable[Setting]) -> tuple[Setting, ...]:
    """Parts of one experiment that vary the same name share its value."""
    by_name: dict[str, Setting] = {}
    for setting in settings:
        if by_name.setdefault(setting.name, setting) != setting:
            raise InputError(f"{setting.name!r} is varied in two different ways in one experiment.")
    if sum(each.size for each in by_name.values() if not _is_grid(each)) > limits.SETTINGS:
        raise InputError(f"one experiment has more numbers to choose than the limit of {limits.SETTINGS:,}.")
    return tuple(by_name.values())


def _is_grid(setting: Setting) -> bool:
    return setting.kind == "times" and bool(setting.values)


def changes_of(settings: Sequence[Setting], scope: Scope) -> tuple[list[Change], list[Step]]:
    """What the settings that are quantities of the model do to it."""
    changes, steps = [], []
    for setting in settings:
        if setting.kind == "profile":
            for time, name in zip(setting.at, input_names(setting.name, setting.size), strict=True):
                steps.append(Step(time, (Change(setting.name, "set", input_symbol(name)),)))
        elif setting.name in scope.symbols:
            changes.append(Change(setting.name, "set", input_symbol(setting.name)))
    return changes, steps


def with_placeholders(protocol: Protocol, settings: Sequence[Setting]) -> Protocol:
    """A profile that begins with the clock also holds from the very start, where initial values see it."""
    if not settings:
        return protocol
    changed = {change.target for change in protocol.changes}
    firsts = [
        Change(each.name, "set", input_symbol(input_names(each.name, 1)[0]))
        for each in settings
        if each.at[:1] == (protocol.start,) and not protocol.preequilibrate and each.name not in changed
    ]
    inputs = as_inputs({setting.name: setting.placeholder for setting in settings})
    return replace(protocol, changes=(*protocol.changes, *firsts), inputs=tuple(sorted(inputs.items())))


def swept(specs: SeriesSpecs) -> tuple[dict[str, tuple[float, ...]], list[Setting]]:
    """The doses of each series, with placeholders for those that are chosen, and the settings of these."""
    chosen = {name: _setting(name, "series", s, size=s.choose) for name, s in specs.items() if s.choose}
    joined(chosen.values())
    doses = {
        name: tuple(np.ravel(chosen[name].placeholder).tolist() if name in chosen else spec.values)
        for name, spec in specs.items()
    }
    return doses, list(chosen.values())


def fixed_sweep(specs: SeriesSpecs) -> dict[str, tuple[float, ...]]:
    """For what is not bought, and so has nothing to choose."""
    doses, chosen = swept(specs)
    for setting in chosen:
        with under("series", setting.name):
            raise InputError("nothing is chosen here, so list the doses, as in [0.1, 1, 10].")
    return doses


def chosen_times(assay: AssaySpec) -> list[Setting]:
    if not assay.choose_times:
        return []
    listed = () if assay.is_window else tuple(assay.times)
    first, last, spacing = assay.times[0], assay.times[-1], assay.min_spacing
    setting = Setting(TIMES, "times", first, last, values=listed, size=assay.choose_times, spacing=spacing)
    if room_for(setting) < setting.size:
        raise InputError(f"{setting.size} times that are {spacing:g} apart do not fit into these 'times'.")
    return [setting]


def room_for(times: Setting) -> float:
    """How many sampling times fit."""
    least = times.spacing * (1 - 1e-9)
    if not times.values:
        return 1 + (times.upper - times.lower) // least if least else np.inf
    count, last = 0, -np.inf
    for time in times.values:
        if time - last >= least:
            count, last = count + 1, time
    return count


def price_formula(price: float | str, settings: Sequence[Setting], scope: Scope) -> Expr:
    """In a price, a profile's name stands for the mean of its values."""
    meanings = {symbol(setting.name): _in_a_price(setting) for setting in settings}
    formula = scope.formula(price, [setting.name for setting in settings])
    for name in symbols_in([formula]):
        if symbol(name) not in meanings:
            raise InputError(f"a price can depend only on what is in 'vary', and {_shown(name)} is not.")
    (formula,) = substitute([formula], meanings)
    least_price(formula, settings)
    return formula


def _in_a_price(setting: Setting) -> Expr:
    if setting.kind != "profile":
        return input_symbol(setting.name)
    parts = map(input_symbol, input_names(setting.name, setting.size))
    return reduce(Expr.__add__, parts) / number(setting.size)


def least_price(formula: Expr, settings: Sequence[Setting]) -> float:
    prices = at_extremes(formula, settings)
    if not (np.isfinite(prices) & (prices >= 0)).all():
        raise InputError("the price must be a finite number, and at least 0, for all allowed settings.")
    return tidy(prices.min())


def check_timing(formula: Expr, settings: Sequence[Setting], scope: Scope) -> None:
    """The time of a step, or its length."""
    names = symbols_in([formula])
    for name in names:
        if name in scope.model.changing:
            raise InputError(f"{_shown(name)} changes in time, so it cannot say when a step is made.")
    if all(name.startswith(INPUT) for name in names):
        times = at_extremes(formula, settings)
        if not (np.isfinite(times) & (times >= 0)).all():
            raise InputError("this must be a finite time, and at least 0, for all allowed settings.")


def at_extremes(formula: Expr, settings: Sequence[Setting]) -> Floats:
    """A formula of inputs, at many combinations of their lowest, middle and highest values."""
    used = set(symbols_in([formula]))
    levels: dict[str, Floats] = {}
    for setting in settings:
        names = input_names(setting.name, setting.size) if setting.kind == "profile" else [setting.name]
        for name in (INPUT + name for name in names if INPUT + name in used):
            levels[name] = setting.nearest(np.linspace(setting.lower, setting.upper, 3))
    if 3 ** len(levels) <= _TRIED:
        picks = np.array(list(itertools.product(range(3), repeat=len(levels))), np.int64)
    else:
        picks = np.random.default_rng(0).integers(3, size=(_TRIED, len(levels)))
        picks[:2] = [[0], [2]]
    values = {name: np.take(ends, picks[:, k]) for k, (name, ends) in enumerate(levels.items())}
    return np.atleast_1d(evaluate([formula], values)[0])


def _shown(name: str) -> str:
    return repr("time" if name == TIME.name else name)
