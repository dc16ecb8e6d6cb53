"""A PEtab problem's measurements, read by a rival that is not that problem's model."""

import math
from dataclasses import replace

from engine.errors import InputError
from engine.model.expr import Expr, symbols_in
from engine.problem.observation import DataSet
from engine.problem.schema.campaign import CampaignSpec
from engine.problem.source import Source


def with_measurements_of(petab: Source, source: Source, spec: CampaignSpec) -> tuple[Source, CampaignSpec]:
    """The rival takes over the conditions, the observables and the parameter table, as far as it has a use
    for them. An observable that its `spec` defines replaces the PEtab formula, and keeps the PEtab noise."""
    has = {*source.model.symbols, *spec.observables}
    constants = {*petab.model.parameters, *(unknown.name for unknown in petab.unknowns)}
    redefined = {name: each.formula or name for name, each in spec.observables.items()}
    redefined = {name: text for name, text in redefined.items() if name in petab.observables}
    own = {name: source.model.formula(str(text), constants) for name, text in redefined.items()}
    data = tuple(_with_formulas(data_set, own) for data_set in petab.data)
    curves = [measured.series for data_set in data for measured in data_set.measured]
    formulas = [f for s in curves for f in (s.formula, s.noise.absolute, *s.protocol.formulas)]
    read = [name for name in symbols_in(formulas) if name.isidentifier() and name not in has]
    if lacking := [name for name in read if name not in constants]:
        raise InputError(
            f"the PEtab problem's measurements read {lacking[0]!r}, which this model lacks. Give it its own "
            "`observables` under their PEtab names, or give the PEtab problem measurements = false."
        )
    usable = has.union(read).difference(source.model.rules)
    for change in (
        c for series in curves for c in series.protocol.all_changes if c.target not in has | usable
    ):
        raise InputError(
            f"the PEtab problem's conditions set {change.target!r}, which this model lacks. Declare it "
            "there, even if it has no effect, or give the PEtab problem measurements = false."
        )
    borrowed = replace(
        petab,
        model=source.model.with_parameters({n: petab.model.parameters.get(n, math.nan) for n in read}),
        files=source.files,
        chain=source.chain,
        unknowns=tuple(unknown for unknown in petab.unknowns if unknown.name in usable),
        data=data,
        observables={
            name: replace(each, formula=own.get(name, each.formula))
            for name, each in petab.observables.items()
        },
    )
    rest = {name: each for name, each in spec.observables.items() if name not in own}
    return borrowed, spec.model_copy(update={"observables": rest})


def _with_formulas(data: DataSet, formulas: dict[str, Expr]) -> DataSet:
    measured = (
        replace(m, series=replace(m.series, formula=formulas.get(m.series.observable, m.series.formula)))
        for m in data.measured
    )
    return replace(data, measured=tuple(measured))
