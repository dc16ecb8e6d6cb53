"""A campaign's sections as one of its models sees them: a campaign that has only that model."""

import fnmatch
import re
from collections.abc import Collection, Iterator
from pathlib import PureWindowsPath
from typing import Any

from engine.files import CHAIN_SUFFIXES, PETAB_SUFFIXES
from engine.problem.keys import is_glob, require, under
from engine.problem.schema.campaign import CampaignSpec, ModelSpec, ObservableSpec, OwnPerturbation
from engine.problem.schema.menu import PerturbationSpec
from engine.problem.source import Source

_ACTIONS = ("set", "scale", "steps", "start_state", "condition")  # what a perturbation does to a model
_WITH_FORMULAS = {"observables", "noise", "perturbations", "assays", "predictions", "constraints", "data"}


def with_own_sections(spec: CampaignSpec, entry: ModelSpec) -> CampaignSpec:
    """All but [parameters] and [known], which can be shared out only once the models' symbols are known."""
    suffix = PureWindowsPath(entry.file).suffix.lower()
    observables = {
        name: _observable(spec.observables.get(name), own) for name, own in entry.observables.items()
    }
    perturbations = dict(spec.perturbations)
    for name, own in entry.perturbations.items():
        with under("perturbations", name):
            perturbations[name] = _perturbation(name, spec, own)
    return spec.model_copy(
        update={
            "model": None if suffix in PETAB_SUFFIXES else entry.file,
            "petab": entry.file if suffix in PETAB_SUFFIXES else None,
            # A shared formula may use a model's own, so those come first.
            "observables": {name: observables[name] for name in observables if name not in spec.observables}
            | spec.observables
            | observables,
            "perturbations": perturbations,
            "start_state": entry.start_state or (spec.start_state if suffix in CHAIN_SUFFIXES else None),
            "population": entry.population or spec.population,
            "known": {},
            "parameters": {},
            "targets": [],
        }
    )


def _observable(shared: ObservableSpec | None, own: ObservableSpec) -> ObservableSpec:
    stated = {key: getattr(own, key) for key in own.model_fields_set}
    return (shared or ObservableSpec()).model_copy(update=stated)


def _perturbation(name: str, spec: CampaignSpec, own: OwnPerturbation) -> PerturbationSpec:
    """What it does is the model's own, even if that is nothing. Its price and settings are shared."""
    if own.model_fields_set.isdisjoint({"price", "setup_price"}):
        require(name, spec.perturbations, "in the campaign's [perturbations], so it has no price")
    stated = {key: getattr(own, key) for key in {*own.model_fields_set, *_ACTIONS}}
    return spec.perturbations.get(name, PerturbationSpec()).model_copy(update=stated)


def symbols_of(source: Source) -> set[str]:
    return {*source.model.symbols, *(unknown.name for unknown in source.unknowns)}


def with_own_quantities(
    own: CampaignSpec, shared: CampaignSpec, entry: ModelSpec, source: Source, in_any_model: Collection[str]
) -> CampaignSpec:
    """A shared name belongs to the models that have its symbol. One that no model has, such as a noise
    level, belongs to those whose formulas use it. The model's own entry has the last word."""
    has = symbols_of(source)
    used = set(_words(own.model_dump(include=_WITH_FORMULAS, warnings=False))).difference(in_any_model)
    settable = has.difference(source.model.rules) | used
    free = [*source.model.parameters, *source.model.compartments, *(u.name for u in source.unknowns)]
    spoken_for = {*entry.known, *entry.parameters}
    known = {name: value for name, value in shared.known.items() if name in settable - spoken_for}
    known |= entry.known

    def belongs(key: str) -> bool:
        if is_glob(key):
            return bool(set(fnmatch.filter(free, key)).difference(known))
        return key in settable - spoken_for

    parameters = {key: each for key, each in shared.parameters.items() if belongs(key)}
    units = {name: unit for name, unit in shared.units.items() if name in has or name not in in_any_model}
    return own.model_copy(
        update={"known": known, "parameters": parameters | entry.parameters, "units": units}
    )


def _words(value: Any) -> Iterator[str]:
    """Those in all the texts of some sections."""
    if isinstance(value, str):
        yield from re.findall(r"[^\W\d]\w*", value)
    elif isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in ("description", "file", "unit"):
                yield from _words(part)
