"""Bare libroadrunner on a benchmark problem."""

import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import roadrunner
from scipy import stats

from benchmarks.petab_data import Published
from engine.arrays import Floats
from engine.model.definitions import resolve
from engine.model.expr import TIME, ZERO, Expr, evaluate, substitute, symbol
from engine.model.protocol import Protocol
from engine.problem.observation import DataSet, Measured
from engine.solve.runs import Accuracy

_STEADY = 1e7  # a time by which each of these models has settled


class RoadRunner:
    """Only setting values and `simulate` are timed: not initial values, observables or the likelihood."""

    def __init__(self, problem: Published) -> None:
        roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
        self._names, self._data = problem.posterior.names, problem.petab.problem.data
        model = problem.petab.problem.model
        self._model = replace(model, initial={k: v for k, v in model.initial.items() if k not in self._names})
        self._runner = runner = roadrunner.RoadRunner(model.sbml)
        code = runner.model
        self._setters = [
            (code.getGlobalParameterIds(), code.setGlobalParameterValues),
            (code.getCompartmentIds(), code.setCompartmentVolumes),
            (code.getFloatingSpeciesIds(), code.setFloatingSpeciesAmounts),
            (code.getBoundarySpeciesIds(), code.setBoundarySpeciesAmounts),
        ]
        self._states = [name for name in model.initial if name in model.driven]
        runner.timeCourseSelections = [
            name if model.volume(name).is_number else f"[{name}]" for name in self._states
        ]
        self._rules = resolve(model.rules)

    def run(self, vectors: Floats, accuracy: Accuracy) -> tuple[Floats, float]:
        """The negative log-likelihoods, and the seconds taken."""
        integrator = self._runner.integrator
        integrator.relative_tolerance, integrator.absolute_tolerance = accuracy.rtol, accuracy.atol
        integrator.maximum_num_steps = accuracy.max_steps
        self._seconds = 0.0
        unknowns = dict(zip(self._names, vectors.T, strict=True))
        return sum(self._cost(data_set, unknowns) for data_set in self._data), self._seconds

    def _cost(self, data_set: DataSet, unknowns: dict[str, Floats]) -> Floats:
        protocol = data_set.measured[0].series.protocol
        count = len(next(iter(unknowns.values())))
        values = {
            name: np.broadcast_to(value, count) for name, value in self._start(protocol, unknowns).items()
        }
        if protocol.preequilibrate:
            settled = self._simulate(values, np.array([0, _STEADY]))
            values |= dict(zip(self._states, settled[:, -1].T, strict=True))
            for step in protocol.steps:
                new = evaluate([change.value for change in step.changes], values)
                values |= {
                    c.target: np.broadcast_to(v, count) for c, v in zip(step.changes, new, strict=True)
                }
        times = np.unique(
            np.minimum(np.concatenate([[0], *(m.series.times for m in data_set.measured)]), _STEADY)
        )
        curves = self._simulate(values, times if len(times) > 1 else np.array([0, 1e-9]))
        constants = {name: value[:, None] for name, value in values.items()}
        cost = np.zeros(count)
        for measured in data_set.measured:
            read = curves[:, np.searchsorted(times, np.minimum(measured.series.times, _STEADY))]
            states = dict(zip(self._states, np.moveaxis(read, 2, 0), strict=True))
            cost += self._series_cost(measured, constants | states | {TIME.name: measured.series.times})
        return cost

    def _start(self, protocol: Protocol, unknowns: dict[str, Floats]) -> dict[str, Floats]:
        model = self._model
        own: dict[str, Expr] = {k: v for k, v in model.initial.items() if v}
        own |= {change.target: change.value for change in protocol.changes}
        start = resolve({**own, **model.rules, TIME.name: ZERO})
        return unknowns | dict(
            zip(own, evaluate([start[symbol(name)] for name in own], unknowns), strict=True)
        )

    def _simulate(self, values: dict[str, Floats], times: Floats) -> Floats:
        """[vector, time, state]."""
        settings = []
        for names, setter in self._setters:
            indices = np.array([k for k, name in enumerate(names) if name in values], np.int32)
            amounts = [symbol(names[k]) * self._model.volume(names[k]) for k in indices]
            if len(indices):
                settings.append((setter, indices, np.array(evaluate(amounts, values)).T.copy()))
        curves = np.full((len(values[self._names[0]]), len(times), len(self._states)), np.nan)
        listed = times.tolist()
        start = time.process_time()
        for vector, curve in enumerate(curves):
            self._runner.model.setTime(0)
            for setter, indices, numbers in settings:
                setter(indices, numbers[vector])
            with suppress(RuntimeError):
                curve[:] = self._runner.simulate(times=listed)
        self._seconds += time.process_time() - start
        return curves

    def _series_cost(self, measured: Measured, values: dict[str, Floats]) -> Floats:
        noise = measured.series.noise
        simulated, width = evaluate(
            substitute([measured.series.formula, noise.absolute], self._rules), values
        )
        with np.errstate(all="ignore"):
            if noise.scale == "linear":
                return -stats.norm.logpdf(measured.values, simulated, np.abs(width)).sum(axis=-1)
            width = width * (np.log(10) if noise.scale == "log10" else 1)
            return -stats.lognorm.logpdf(measured.values, width, scale=simulated).sum(axis=-1)
