from collections import Counter

import numpy as np
import pytest

import edentui
from edentui.api import campaign as campaign_api

LINE = """
model = "model.ant"
budget = 100
{top}
[parameters]
a = {{ median = 22026.5, log10_sd = 0.43429 }}
b = {{ median = 7.38906, log10_sd = 0.21715 }}

[noise]
absolute = 0.5

[perturbations.plain]

[assays]
early = {{ price = 10, observe = ["y"], times = [0], repeat = 6 }}
middle = {{ price = 15, observe = ["y"], times = [1], repeat = 6 }}
late = {{ price = 40, observe = ["y"], times = [4], repeat = 6 }}

[predictions.far]
observe = ["y"]
times = [6]

[simulated_lab]
truth = {{ a = 36000, b = 6 }}
{bottom}
"""


class Line:
    """y = ln a + t ln b, with ln a ~ N(10, 1) and ln b ~ N(2, 0.5²). Every answer has a closed form."""

    times = {"plain/early": 0, "plain/middle": 1, "plain/late": 4}  # noqa: RUF012
    prices = {"plain/early": 10, "plain/middle": 15, "plain/late": 40}  # noqa: RUF012
    prior = np.diag([1.0, 0.25])

    def __init__(self, write):
        self._write = write

    def file(self, top="", bottom=""):
        return self._write(LINE.format(top=top, bottom=bottom), "y' = ln(b); y = ln(a); a = 1; b = 1")

    def campaign(self, top="", bottom=""):
        return edentui.load_campaign(self.file(top, bottom))

    def information(self, ids):
        rows = np.array([[1, self.times[name]] for name in ids], float).reshape(-1, 2)
        return rows.T @ rows / 0.5**2

    def covariance(self, ids):
        return np.linalg.inv(np.linalg.inv(self.prior) + self.information(ids))

    def errors(self, ids):
        return dict(zip("ab", np.sqrt(np.diag(self.covariance(ids))), strict=True))

    def d_param(self, ids):
        return np.trace(self.covariance(ids))

    def variance_at(self, time, ids):
        return np.array([1, time]) @ self.covariance(ids) @ np.array([1, time])

    def price(self, ids):
        return sum(self.prices[name] for name in ids)

    def every_design(self):
        for counts in np.ndindex(7, 7, 7):
            yield list(Counter(dict(zip(self.times, counts, strict=True))).elements())


@pytest.fixture
def line(write):
    return Line(write)


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setattr(campaign_api, "usable_cores", lambda: 1)
