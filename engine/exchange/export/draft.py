"""A problem and its data in PEtab's terms, before a version of the format is chosen."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.exchange.export.dosing import in_plain_steps
from engine.exchange.export.layout import ModelLayout, lay_out
from engine.exchange.export.periods import Course, course_of
from engine.exchange.export.sbml import allow_steps, write_sbml
from engine.exchange.export.text import RESERVED
from engine.fit.forward import forward_of
from engine.fit.space import Space
from engine.model.expr import ZERO, Expr, apply
from engine.model.protocol import Protocol
from engine.problem.observation import DataSet, Measured, Series
from engine.problem.petab.conditions import Condition
from engine.problem.petab.names import Identifiers
from engine.problem.problem import Problem, Unknown

Censored = Literal["mark", "drop", "refuse"]


@dataclass(frozen=True)
class ParameterRow:
    """A row of the parameter table. One that was revealed exactly is not estimated."""

    unknown: Unknown
    nominal: float
    estimated: bool


@dataclass(frozen=True)
class Output:
    """A row of the observable table. With no `width`, each reading gives its own as a number."""

    formula: Expr
    distribution: str
    scale: str
    width: Expr | None


@dataclass(frozen=True)
class Reading:
    observable: str
    experiment: str
    time: float
    value: float
    censored: int
    width: float | None
    data_set: str


@dataclass(frozen=True, eq=False)
class Draft:
    sbml: str
    layout: ModelLayout
    identifiers: Identifiers
    entries: dict[str, ParameterRow]
    experiments: dict[str, Course]
    outputs: dict[str, Output]
    readings: list[Reading]


def draft_of(
    problem: Problem, data: Sequence[DataSet], nominal: Mapping[str, float], censored: Censored
) -> Draft:
    """An unknown that `nominal` lacks starts from the centre of its prior."""
    measured = [
        (data_set.name, _expressible(data_set.name, part, censored))
        for data_set in data
        for each in data_set.measured
        if each.series.noise.distribution != "exact"
        for part in _as_single_readings(each)
    ]
    if not any(len(each.values) for _, each in measured):
        raise InputError("There are no readings yet, and a PEtab problem needs some.")
    space = Space(problem, data, forward_of(problem))
    centre = space.vectors(space.prior.centre[None])[0].tolist()
    values = {**dict(zip(space.names, centre, strict=True)), **nominal, **space.revealed}
    identifiers = Identifiers([*RESERVED, *problem.model.symbols, *(u.name for u in problem.unknowns)])
    model, plain = in_plain_steps(problem.model, [each for _, each in measured])
    measured = [(name, each) for (name, _), each in zip(measured, plain, strict=True)]
    layout = lay_out(model, space, [each.series.protocol for each in plain], identifiers)
    entries = {
        layout.entries[u.name]: ParameterRow(u, values[u.name], u.name not in space.revealed)
        for u in space.unknowns
    }
    sbml, given = write_sbml(problem.model, layout, {name: entry.nominal for name, entry in entries.items()})
    builder = _Builder(layout, identifiers, given)
    readings = [reading for name, each in measured for reading in builder.readings(name, each)]
    later = [
        condition
        for course in builder.experiments.values()
        for condition in list(course.periods.values())[1:]
    ]
    sbml = allow_steps(sbml, {target for condition in later for target in condition})
    return Draft(sbml, layout, identifiers, entries, builder.experiments, builder.outputs, readings)


def _as_single_readings(measured: Measured) -> Iterator[Measured]:
    """PEtab has no means. That of n replicates is one reading whose noise is narrower by the root of n."""
    if measured.mean_of is None:
        yield measured
        return
    series, noise = measured.series, measured.series.noise
    for count in np.unique(measured.mean_of).tolist():
        own, share = measured.mean_of == count, 1 / math.sqrt(count)
        narrower = replace(noise, absolute=noise.absolute * share, relative=noise.relative * share)
        part = replace(series, noise=narrower, times=series.times[own])
        yield Measured(part, measured.values[own], measured.censored[own])


def _expressible(name: str, measured: Measured, censored: Censored) -> Measured:
    series, limited = measured.series, measured.censored != 0
    if series.noise.distribution == "count":
        raise InputError(f"PEtab cannot express counts of individuals, which '{name}' holds.")
    if (kind := series.noise.distribution) not in ("normal", "laplace"):
        raise InputError(f"PEtab has only normal and Laplace noise, but that of '{name}' is {kind}.")
    if limited.any() and censored == "refuse":
        raise InputError(
            f"PEtab cannot express censored readings, which only give a floor or a limit: '{name}' has one "
            f"of '{series.observable}' at time {series.times[limited][0]:g}."
        )
    kept = ~limited | (censored == "mark")
    return Measured(replace(series, times=series.times[kept]), measured.values[kept], measured.censored[kept])


class _Builder:
    """Names each distinct experiment and output on first meeting it."""

    def __init__(self, layout: ModelLayout, identifiers: Identifiers, given: Condition) -> None:
        self.experiments: dict[str, Course] = {}
        self.outputs: dict[str, Output] = {}
        self._layout, self._identifiers, self._given = layout, identifiers, given
        self._names: dict[object, str] = {}

    def readings(self, data_set: str, measured: Measured) -> Iterator[Reading]:
        series = measured.series
        width = self._layout.formula(_width(series))
        own_width = width.value if width.is_number else None
        label = self._name(("data set", data_set), f"data_{data_set}")
        ends = _ends(series.protocol, series.times)
        experiments = {end: self._experiment(data_set, series, end) for end in dict.fromkeys(ends)}
        observable = self._output(series, None if width.is_number else width) if ends else ""
        columns = (series.times.tolist(), measured.values.tolist(), measured.censored.tolist(), ends)
        for time, value, side, end in zip(*columns, strict=True):
            yield Reading(observable, experiments[end], time, value, side, own_width, label)

    def _experiment(self, data_set: str, series: Series, end: float) -> str:
        links = self._layout.links(data_set)
        text = series.perturbation or "unperturbed"
        text += f"_before_{end:g}" if math.isfinite(end) else ""
        name = self._name((series.protocol, end, *links.items()), text)
        if name not in self.experiments:
            self.experiments[name] = course_of(series.protocol, end, self._given | links, self._layout)
        return name

    def _output(self, series: Series, width: Expr | None) -> str:
        output = Output(
            self._layout.formula(series.formula), series.noise.distribution, series.noise.scale, width
        )
        is_quantity = series.formula.name == series.observable
        name = self._name((series.observable, output), "obs_" * is_quantity + series.observable)
        self.outputs[name] = output
        return name

    def _name(self, thing: object, text: str) -> str:
        if thing not in self._names:
            self._names[thing] = self._identifiers.new(text)
        return self._names[thing]


def _width(series: Series) -> Expr:
    noise = series.noise
    if noise.relative is ZERO:
        return noise.absolute
    relative = noise.relative * series.formula
    return (
        apply("abs", relative) if noise.absolute is ZERO else apply("sqrt", noise.absolute**2 + relative**2)
    )


def _ends(protocol: Protocol, times: Floats) -> list[float]:
    """PEtab reads after a step of the same time. To read before it takes an experiment that ends there."""
    stepped = [] if protocol.read_after_steps else [s.time for s in protocol.steps if s.time > protocol.start]
    return np.where(np.isin(times, stepped), times, np.inf).tolist()
