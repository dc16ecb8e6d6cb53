"""`between` in [parameters]: quantities that differ from subject to subject, or from result to result.

Such a quantity is its typical value moved by its spread times a *deviation*, which is a standard normal
unknown with a copy for each subject or result. So all that solves the model sees the variation, and the
copies are the same mechanism as those of `per = "result"`.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from engine.errors import InputError
from engine.model.expr import Expr, apply, number, symbol
from engine.model.model import Model
from engine.problem.keys import under
from engine.problem.problem import Density, Problem, Unknown, Variation
from engine.problem.schema.campaign import CampaignSpec
from engine.problem.schema.unknowns import ParameterSpec
from engine.problem.scores import error_scale
from engine.problem.unknowns import build_unknown, keys_by_name

# The median and log10_sd of a spread's log-normal prior. Nine in ten lie in 0.05-2 and 0.01-1: subjects
# differ by tens of percent, and a calibrated instrument by a few.
_SPREAD_PRIORS = {"subject": (0.3, 0.5), "result": (0.1, 0.6)}
_SPREAD_BOUNDS = (1e-4, 5.0)
_LINEAR_UNIT = 0.25  # of the prior's range: what a spread of 1 is on a linear scale
_DEVIATION_BOUND = 12.0  # in standard deviations


def build_variations(
    spec: CampaignSpec, model: Model, unknowns: Collection[Unknown]
) -> tuple[tuple[Variation, ...], Model, tuple[Unknown, ...]]:
    """The variations, the model with them, and all unknowns: the given ones, spreads, and deviations."""
    typical, variations, spreads = {unknown.name: unknown for unknown in unknowns}, [], []
    with under("parameters"):
        for name, key in keys_by_name(spec, model, typical).items():
            if (parameter := spec.parameters[key]).between is None:
                continue
            with under(key):
                variation, spread = _variation(name, parameter, typical.get(name))
                for added in (variation.spread_name, variation.deviation_name):
                    if added in typical or added in model.symbols:
                        raise InputError(f"{added!r} is needed for its variation: rename that quantity.")
                variations.append(variation)
                spreads += [spread] if spread else []
    followed = [
        _deviation(v, v.deviation_of(s))
        for s in followed_subjects(spec, variations)
        for v in variations
        if v.level == "subject"
    ]
    fresh = [replace(_deviation(v, v.deviation_name), per_result=True) for v in variations]
    if not (typical or spreads or followed):
        raise InputError("there is nothing to learn: list at least one unknown, with its 'bounds'.")
    model = model.with_parameters({v.name: v.typical for v in variations if v.typical is not None})
    varied = replace(model, as_varied={v.name: _as_varied(v) for v in variations})
    return tuple(variations), varied, (*unknowns, *spreads, *followed, *fresh)


def with_gain(problem: Problem, name: str, observable: str) -> Problem:
    """As if [parameters] had NAME = { value = 1, between = "result" }, though not as a target."""
    variation, spread = _variation(name, ParameterSpec(value=1.0, between="result"), None)
    assert spread
    deviation = replace(_deviation(variation, variation.deviation_name), per_result=True)
    model = problem.model.with_parameters({name: 1.0, spread.name: 0.0, deviation.name: 0.0})
    return replace(
        problem,
        model=replace(model, as_varied={**model.as_varied, name: _as_varied(variation)}),
        unknowns=(*problem.unknowns, spread, deviation),
        variations=(*problem.variations, replace(variation, added_for=observable)),
    )


def _variation(name: str, spec: ParameterSpec, typical: Unknown | None) -> tuple[Variation, Unknown | None]:
    assert spec.between
    log = typical.log if typical else spec.value is not None and spec.value > 0
    variation = Variation(
        name, spec.between, log, spec.value, spec.sd if isinstance(spec.sd, float) else None
    )
    if variation.spread is not None:
        return variation, None
    if isinstance(spec.sd, ParameterSpec):
        with under("sd"):
            return variation, build_unknown(variation.spread_name, spec.sd)
    if log:
        unit = 1.0
    elif typical:
        unit = _LINEAR_UNIT * error_scale(typical)
    else:
        raise InputError(
            "a 'value' that is not positive gives no size to its spread: give 'sd' or its prior."
        )
    median, log10_sd = _SPREAD_PRIORS[spec.between]
    density = Density("norm", loc=math.log10(unit * median), scale=log10_sd, of_log10=True)
    lower, upper = (unit * bound for bound in _SPREAD_BOUNDS)
    return variation, Unknown(variation.spread_name, lower, upper, log=True, density=density)


def _deviation(variation: Variation, name: str) -> Unknown:
    bounds = -_DEVIATION_BOUND, _DEVIATION_BOUND
    return Unknown(name, *bounds, log=False, density=Density("norm"), deviation_of=variation.name)


def _as_varied(variation: Variation) -> Expr:
    spread = symbol(variation.spread_name) if variation.spread is None else number(variation.spread)
    typical, shift = symbol(variation.name), spread * symbol(variation.deviation_name)
    return typical * apply("exp", shift) if variation.log else typical + shift


def followed_subjects(spec: CampaignSpec, variations: Collection[Variation]) -> list[str]:
    """Those that an assay or a prediction names. Their own deviations outlast a result."""
    by_subject = any(variation.level == "subject" for variation in variations)
    for place, keys in _subject_keys(spec):
        if keys and not by_subject:
            with under(*place):
                raise InputError(
                    f"'{min(keys)}' needs an unknown with between = \"subject\" in [parameters]."
                )
    named = [each.subject for each in spec.assays.values()] + [
        each.subject for each in spec.predictions.values()
    ]
    return list(dict.fromkeys(subject for subject in named if subject is not None))


def _subject_keys(spec: CampaignSpec) -> Iterator[tuple[tuple[str, str], set[str]]]:
    tables: Mapping[str, Mapping] = {"assays": spec.assays, "predictions": spec.predictions}
    for table, entries in tables.items():
        for name, entry in entries.items():
            yield (table, name), entry.model_fields_set & {"subject", "subjects", "price_per_subject"}


def _as_written(unknown: Unknown) -> str:
    if (density := unknown.density) and density.name == "norm" and density.of_log10:
        return f"median = {10**density.loc:g}, log10_sd = {density.scale:g}"
    return f"bounds = [{unknown.lower:g}, {unknown.upper:g}]"


def several_subjects(problem: Problem, count: int) -> str:
    """Why readings of several subjects are refused where nothing varies between subjects."""
    acting = [
        u for u in problem.unknowns if u.name in problem.targets or problem.model.acts_on_dynamics(u.name)
    ]
    lines = [
        f'{u.name} = {{ {_as_written(u)}, between = "subject" }}' for u in (acting or problem.unknowns)[:3]
    ]
    return (
        f"there are {count:,} subjects, and the campaign names nothing that differs between them. As "
        'replicates they would give intervals that are far too narrow. Add between = "subject" to each '
        f"unknown in [parameters] that may differ, as in {' and '.join(lines)}. "
        "A run takes that by `eden amend`."
    )
