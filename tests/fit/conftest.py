import numpy as np
import pytest

from engine.fit.hierarchy.subjects import Subjects
from engine.fit.posterior import Posterior
from engine.model.expr import TIME, symbol
from engine.model.model import Model
from engine.model.protocol import Protocol
from engine.problem.observation import DataSet, Measured, Series
from engine.problem.problem import Problem
from engine.solve.runs import Accuracy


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


@pytest.fixture
def cohort(campaign_from):
    """The problem of a campaign's text, whose readings of y are [subject, time]. Its model has a, b and c."""

    def build(campaign, times, readings):
        rows = [f"{k},{t},{y}" for k, own in enumerate(readings) for t, y in zip(times, own, strict=True)]
        text, table = f'data = [{{ file = "d.csv" }}]\n{campaign}', "\n".join(["subject,time,y", *rows])
        return campaign_from("x' = 0; x = 0; a = 1; b = 1; c = 1", text, d=table).problem

    return build


class Lines:
    """Three subjects read a + b t + c t², each with its own a and b. Given a point, all is Gaussian.

    A point is a, b, c and sd_a. The noise is 0.5, and the spread of b is 0.4.
    """

    CAMPAIGN = """noise.absolute = 0.5
    observables.y = "a + b * time + c * time^2"
    [parameters]
    a = { bounds = [-2, 6], between = "subject", sd = { bounds = [0, 3] } }
    b = { bounds = [-1, 3], between = "subject", sd = 0.4 }
    c = { bounds = [-1, 1] }
    """
    TIMES = np.array([0.0, 1.0, 2.0])
    READINGS = np.array([[1.1, 2.4, 3.0], [3.2, 4.0, 6.1], [1.9, 2.2, 3.9]])

    def __init__(self, problem):
        self.subjects = Subjects(problem, problem.data, Accuracy())
        assert self.subjects.space.names == ["a", "b", "c", "sd_a"]

    def exact(self, points):
        """The log-likelihood by point, the own values' means [point, subject, 2], and their covariance."""
        a, b, c, sd = points.T
        design = np.vander(self.TIMES, 2, increasing=True)
        typical = np.column_stack([a, b])
        population = np.column_stack([sd**2, 0.4**2 + 0 * sd])[:, None] * np.eye(2)
        covariance = design @ population @ design.T + 0.5**2 * np.eye(3)
        offsets = self.READINGS - (typical @ design.T + np.outer(c, self.TIMES**2))[:, None]
        pulls = offsets @ np.linalg.inv(covariance)
        squares = (pulls * offsets).sum(axis=(1, 2))
        log_likelihood = -(squares + len(self.READINGS) * np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
        cross = design @ population
        left = population - cross.mT @ np.linalg.solve(covariance, cross)
        return log_likelihood, typical[:, None] + pulls @ cross, left


@pytest.fixture
def lines(cohort):
    return Lines(cohort(Lines.CAMPAIGN, Lines.TIMES, Lines.READINGS))
