"""What the design aims at: `targets` and [predictions]."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine import limits
from engine.errors import InputError
from engine.model.expr import symbols_in
from engine.model.lower import lower
from engine.problem.keys import matching, require, under
from engine.problem.observation import Noise, Series
from engine.problem.perturbations import Perturbations
from engine.problem.problem import Prediction, Variation
from engine.problem.readouts import Readouts
from engine.problem.recipes import Recipe, merge
from engine.problem.schema.menu import PredictionSpec
from engine.problem.scope import Scope
from engine.problem.vary import fixed_sweep

SUMMARIES = ("auc", "max", "min", "time_of_max")


def named_targets(keys: Sequence[str], scope: Scope) -> tuple[str, ...]:
    lasting = [name for name, unknown in scope.unknowns.items() if not unknown.per_result]
    for key in keys:
        if key in scope.unknowns and key not in lasting:
            raise InputError(f"{key!r} is new for each result, so it has no one value to aim at.")
    found = {name for key in keys for name in matching(key, lasting, "an unknown in [parameters]")}
    return tuple(name for name in lasting if name in found)


def default_targets(
    curves: Sequence[Series], scope: Scope, variations: Sequence[Variation]
) -> tuple[str, ...]:
    """The unknowns that act on the dynamics, themselves or through a perturbation, as an IC50 does; and the
    typical values and spreads of what varies."""
    model = scope.model
    protocols = {id(series.protocol): series.protocol for series in curves}.values()
    noises = {series.noise for series in curves}
    changes = {change for protocol in protocols for change in protocol.all_changes}
    names = {*scope.unknowns, *(change.target for change in changes)}
    acting = {name for name in names if model.acts_on_dynamics(name)}
    acting.update(symbols_in(change.value for change in changes if change.target in acting))
    acting.update(symbols_in(f for each in protocols for step in each.timed for f in (step.at, step.over)))
    lasting = [name for name, unknown in scope.unknowns.items() if not unknown.per_result]
    if not lasting:
        raise InputError("every unknown is new for each result, so there is nothing to learn.")
    # A model may have no dynamics at all, as a dose-response curve has none.
    levels = symbols_in(level for noise in noises for level in (noise.absolute, noise.relative))
    varying = {name for variation in variations for name in (variation.name, variation.spread_name)}
    plain = [name for name in lasting if not scope.unknowns[name].deviation_of]
    found = {name for name in plain if name in acting} or set(plain).difference(levels)
    return tuple(name for name in lasting if name in found | varying) or tuple(lasting)


def build_predictions(
    specs: Mapping[str, PredictionSpec], scope: Scope, perturbations: Perturbations, readouts: Readouts
) -> tuple[Prediction, ...]:
    predictions = []
    for name, spec in specs.items():
        with under("predictions", name):
            with under("summary"):
                _check_summaries(spec)
            series = _curves(name, spec, scope, perturbations, readouts)
            _refuse_fresh_unknowns(series, scope)
            predictions.append(Prediction(name, series, tuple(spec.summary), fixed_sweep(spec.series)))
    return tuple(predictions)


def _check_summaries(spec: PredictionSpec) -> None:
    for kind in spec.summary:
        require(kind, SUMMARIES, "'auc', 'max', 'min' or 'time_of_max'")
        if kind in spec.observe:
            raise InputError(f"{kind!r} is in 'observe' too, and result.json has one place for both.")
        if len(spec.times) < 2:
            raise InputError("a summary needs at least two 'times'.")
        if spec.times[-1] == np.inf and kind in ("auc", "time_of_max"):
            raise InputError(f"{kind!r} needs 'times' that end, so it cannot have inf.")


def _curves(
    name: str, spec: PredictionSpec, scope: Scope, perturbations: Perturbations, readouts: Readouts
) -> tuple[Series, ...]:
    named = Recipe()
    if spec.perturbation is not None:
        with under("perturbation"):
            named = perturbations.named(spec.perturbation).recipe
    if spec.preequilibrate is not None:
        named = replace(named, preequilibrate=None)
    # A `set` of what the perturbation varies gives that setting its value.
    values = {each.name: spec.set[each.name] for each in named.varied if each.name in spec.set}
    own = spec.model_copy(update={"set": {key: spec.set[key] for key in spec.set if key not in values}})
    for key in (key for key, value in own.set.items() if isinstance(value, list)):
        with under("set", key):
            raise InputError("only a profile of the prediction's 'perturbation' takes a list.")
    recipe = merge([named, perturbations.recipe(own)])
    protocol, times = perturbations.protocol(recipe), np.array(spec.times)
    noise = scope.noise(spec.noise) or readouts.noise
    curves = [
        replace(readout, noise=noise or _if_constant(readout.noise, scope)).series(
            spec.perturbation or name, protocol, times
        )
        for readout in readouts.observed(spec.observe, spec.placeholders, predicted=True)
    ]
    conditions = perturbations.conditions_of(spec.perturbation or name, recipe)
    with under("set"):
        curves = [conditions.series(series, values) for series in curves]
    sweep = fixed_sweep(spec.series)
    if math.prod(map(len, sweep.values())) * len(curves) * len(times) > limits.READINGS:
        raise InputError(f"this has more values than the limit of {limits.READINGS:,}.")
    with under("series"):
        curves = conditions.across(curves, sweep)
    conditions.require_all(curves, "Give it as set = { {} = VALUE }, or as a 'series'.")
    return tuple(curves)


def _if_constant(noise: Noise | None, scope: Scope) -> Noise:
    """An observable's own noise weighs its prediction, unless it varies with the state or the result."""
    if noise is None:
        return Noise()
    names = symbols_in([noise.absolute, noise.relative])
    lasting = all(name in scope.unknowns and not scope.unknowns[name].per_result for name in names)
    return noise if lasting else Noise()


def _refuse_fresh_unknowns(curves: Sequence[Series], scope: Scope) -> None:
    fresh = [
        name for name, unknown in scope.unknowns.items() if unknown.per_result and not unknown.deviation_of
    ]
    if not fresh:
        return
    system, _ = lower(scope.model, list(scope.unknowns), [curves[0].protocol], [c.formula for c in curves])
    levels = [level for curve in curves for level in (curve.noise.absolute, curve.noise.relative)]
    events = [formula for event in system.events for formula in event.formulas]
    used = symbols_in([*system.initial, *system.rates, *system.jumps, *system.readouts, *levels, *events])
    for name in (name for name in fresh if name in used):
        raise InputError(
            f"this depends on {name!r}, which is new for each result and so has no value here. "
            "Predict a quantity that is free of it, or 'set' it."
        )
