import numpy as np
import pytest

from engine.fit.posterior import Posterior
from engine.model.expr import TIME, symbol
from engine.model.model import Model
from engine.model.protocol import Protocol
from engine.problem.observation import DataSet, Measured, Series
from engine.problem.problem import Problem


@pytest.fixture
def curve_fit():
    """A posterior for a formula of time and the unknowns, with one data set for each (times, values)."""

    def build(formula, unknowns, noise, *readings, population=None):
        names = tuple(unknown.name for unknown in unknowns)
        model = Model.from_equations("curve", {}, {}).with_parameters(dict.fromkeys(names, 1.0))
        curve = formula(TIME, *map(symbol, names))
        data = []
        for number, (times, values, *sides) in enumerate(readings):
            series = Series("none", Protocol(), "y", curve, noise, np.array(times, float))
            censored = np.array(sides[0] if sides else np.zeros(len(times)), np.int8)
            data.append(DataSet(f"set{number}", (Measured(series, np.array(values, float), censored),)))
        targets = tuple(unknown.name for unknown in unknowns if not unknown.per_result)
        return Posterior(Problem("test", model, tuple(unknowns), targets, population=population), data)

    return build
