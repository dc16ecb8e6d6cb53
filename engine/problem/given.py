"""What a campaign has before it buys anything: `data`, and the truth and start data of [simulated_lab]."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engine.errors import InputError
from engine.model.protocol import Protocol
from engine.problem.assays import Menu
from engine.problem.binding import to_data_set
from engine.problem.events.read import read_events
from engine.problem.keys import require, under
from engine.problem.observation import DataSet, Series
from engine.problem.problem import Experiment, Problem
from engine.problem.results import read_result
from engine.problem.results.overlap import check_new
from engine.problem.results.units import check_same_units
from engine.problem.schema.campaign import CampaignSpec, DataSpec, LabSpec
from engine.problem.schema.menu import AssaySpec, ReadingSpec, StartSpec
from engine.problem.source import Source
from engine.problem.vary import fixed_sweep
from engine.record.options import Options, UnsettledError
from engine.tables.cells import as_text

if TYPE_CHECKING:
    from engine.markov.chain import Chain

AS_DOSED = "as dosed"  # the perturbation of an event table's readings


@dataclass(frozen=True)
class Simulated:
    """For the simulated lab alone. Each of `start` is run for free, and its id names its data set."""

    truth: Mapping[str, float]
    start: tuple[Experiment, ...]
    chain: Chain | None
    chain_values: Mapping[str, float]  # its known rates and start probabilities


def read_data(
    spec: CampaignSpec, problem: Problem, menu: Menu, locate: Callable[[str], Path], lenient: bool
) -> list[tuple[DataSet, str]]:
    """Each file's data set, and an account of what was read from it."""
    taken = {data_set.name for data_set in problem.data} | problem.experiments.keys()
    found: list[tuple[DataSet, str]] = []
    for index, entry in enumerate(spec.data):
        with under("data", index):
            if entry in spec.data[:index]:
                raise InputError(f"{entry.file!r} is listed twice, and would count twice.")
            if entry.pool and not lenient:
                raise InputError(
                    "'pool' gave intervals that were far too narrow. Delete it, "
                    'and add between = "subject" '
                    "to the unknowns that differ between subjects."
                )
            name = Path(entry.file).name
            name = f"{name} ({index + 1})" if name in taken else name
            taken.add(name)
            held = [] if lenient else [*problem.data, *(data for data, _ in found)]
            try:
                if entry.doses_into is not None:
                    curves = _before_any_dose(entry, spec, problem, menu)
                    data, account = read_events(
                        name, locate(entry.file), entry, curves, problem, menu.scope, lenient
                    )
                else:
                    holder = _holder(name, entry, spec, problem, menu)
                    path, options = locate(entry.file), _options(entry, locate)
                    readings = read_result(
                        problem, holder, path, options, any_observable=True, lenient=lenient, is_new=entry.new
                    )
                    data = replace(to_data_set(problem, holder, readings, name), caveats=readings.caveats())
                    account = readings.describe()
                check_same_units(data, held, entry.file)
                if not entry.new:
                    check_new(data, held, entry.file)
            except UnsettledError as error:
                raise error.spelled("campaign") from None
            found.append((data, f"{name}: {account}"))
    return found


def _options(entry: DataSpec, locate: Callable[[str], Path]) -> Options:
    only = {heading: as_text(value) for heading, value in entry.only.items()}
    plate = None if entry.plate is None else locate(entry.plate)
    return Options(
        entry.columns,
        entry.ignore,
        only,
        entry.time_unit,
        entry.time_zero,
        plate,
        missing=list(map(str, entry.missing)),
    )


def _before_any_dose(entry: DataSpec, spec: CampaignSpec, problem: Problem, menu: Menu) -> dict[str, Series]:
    """By observable, for an event table. It has all the doses, so only a perturbation that it names holds."""
    assay = _assay(entry, spec) or ReadingSpec()
    named = (name for name in entry.columns if name in menu.scope.symbols)
    observe = [*dict.fromkeys([*assay.observe, *named, *problem.observables])]
    readouts = menu.readouts.measured(assay.model_copy(update={"observe": observe}))
    lane = _lanes(entry, None, problem)
    protocol = problem.perturbations[lane[0]] if lane else Protocol(preequilibrate=spec.preequilibrate)
    curves = [
        readout.series(lane[0] if lane else AS_DOSED, protocol, np.empty(0))
        for readout in [readout for readout in readouts if readout.noise] or readouts
    ]
    with under("set"):
        return {series.observable: menu.conditions.series(series, entry.set) for series in curves}


def _holder(name: str, entry: DataSpec, spec: CampaignSpec, problem: Problem, menu: Menu) -> Experiment:
    """An experiment with every series that the file may hold."""
    assay = _assay(entry, spec)
    if assay and assay.reveal:
        return menu.reveal(name, assay)
    reading = assay or ReadingSpec()
    if not reading.count:
        reading = reading.model_copy(
            update={"observe": [*{**dict.fromkeys(reading.observe), **problem.observables}]}
        )
    readouts = menu.readouts.measured(reading)
    noisy = [readout for readout in readouts if readout.noise] or readouts
    series = [
        readout.series(lane, problem.perturbations[lane], np.empty(0))
        for lane in _lanes(entry, assay, problem) or problem.perturbations
        for readout in noisy
    ]
    with under("set"):
        series = [menu.conditions.series(each, entry.set) for each in series]
    sweep = {key: tuple(doses.values) for key, doses in reading.series.items() if key not in entry.set}
    return Experiment(name, 0.0, tuple(series), "", assay=entry.assay or "", sweep=sweep)


def _assay(entry: DataSpec | StartSpec, spec: CampaignSpec) -> AssaySpec | None:
    if entry.assay is None:
        return None
    with under("assay"):
        assay = spec.assays[require(entry.assay, spec.assays, "an assay")]
    if assay.reveal and entry.perturbation is not None:
        raise InputError(f"{entry.assay!r} reveals parameters, so it takes no 'perturbation'.")
    return assay


def _lanes(entry: DataSpec | StartSpec, assay: AssaySpec | None, problem: Problem) -> list[str]:
    """The entry's perturbation, else those that its assay reads together."""
    if entry.perturbation is not None:
        with under("perturbation"):
            return [require(entry.perturbation, problem.perturbations, "a perturbation")]
    return list(dict.fromkeys(lane for group in (assay.together if assay else []) for lane in group))


def start_experiments(
    lab: LabSpec, spec: CampaignSpec, problem: Problem, menu: Menu
) -> tuple[Experiment, ...]:
    start = []
    for index, entry in enumerate(lab.start):
        with under("start", index):
            name = "start" if len(lab.start) == 1 else f"start {index + 1}"
            name += " data" * (name in problem.experiments)
            series, assay = _start_series(entry, spec, problem, menu), _assay(entry, spec)
            sweep = fixed_sweep(entry.series or (assay.series if assay else {}))
            subjects = entry.subjects or (assay.subjects[0] if assay else 1)
            if subjects > 1 and not problem.has_subjects:
                raise InputError("'subjects' needs an unknown with between = \"subject\" in [parameters].")
            series = tuple(replace(each, subjects=subjects) for each in series)
            start.append(Experiment(name, 0.0, series, "Start data.", sweep=sweep))
    return tuple(start)


def build_simulated(
    lab: LabSpec, spec: CampaignSpec, source: Source, problem: Problem, start: tuple[Experiment, ...]
) -> Simulated:
    with under("truth"):
        truth = {} if lab.model else _truth(lab.truth, source.nominal, problem)  # another model's, if named
    return Simulated(truth, start, source.chain, {**spec.known, **(spec.start_state or {})})


def _truth(given: Mapping[str, float], nominal: Mapping[str, float], problem: Problem) -> dict[str, float]:
    unknowns = {unknown.name: unknown for unknown in problem.unknowns}
    for name in given:
        require(name, unknowns, "an unknown in [parameters]")
    truth = {**nominal, **{name: 0.0 for name, each in unknowns.items() if each.deviation_of}, **given}
    for name, unknown in unknowns.items():
        if name not in truth:
            raise InputError(f"the true value of {name!r} is missing.")
        if not unknown.lower <= truth[name] <= unknown.upper:
            raise InputError(
                f"{name} = {truth[name]:g} is outside its bounds [{unknown.lower:g}, {unknown.upper:g}]."
            )
    return {name: truth[name] for name in unknowns}


def _start_series(entry: StartSpec, spec: CampaignSpec, problem: Problem, menu: Menu) -> tuple[Series, ...]:
    """An `assay` supplies whatever the entry leaves out."""
    assay = _assay(entry, spec)
    own = {key: getattr(entry, key) for key in entry.model_fields_set & ReadingSpec.model_fields.keys()}
    if assay and assay.reveal:
        if own:
            raise InputError(f"{entry.assay!r} reveals parameters, so it takes no {min(own)!r}.")
        return menu.reveal("", assay).series
    lanes = _lanes(entry, assay, problem) or list(problem.perturbations)
    if len(lanes) > 1 and not (assay and assay.together):
        raise InputError("the key 'perturbation' is missing.")
    if assay and assay.is_window and not entry.times:
        raise InputError(f"{entry.assay!r} leaves its times to be chosen, so give the 'times' here.")
    reading = assay.model_copy(update=own) if assay else entry
    if reading.count and (reading.noise or reading.replicates > 1):
        raise InputError("counts take no 'noise' and no 'replicates'.")
    return tuple(series for lane in lanes for series in menu.curves(lane, reading, entry.set))
