import numpy as np
import pytest
from scipy import special, stats

import edentui

# The closed forms are in `CURVES`.
MODELS = {
    "first.ant": "A = 2; k = 1; rest = 0; A' = k * (rest - A)",
    "second.ant": "B = 2; q = 1; B' = -q * B^2",
}
CURVES = {
    "first": lambda t, k: 2 * np.exp(-k * t),
    "plateau": lambda t, k, rest: rest + (2 - rest) * np.exp(-k * t),
    "second": lambda t, q: 2 / (1 + 2 * q * t),
}
BOUNDS = {"first": [(0.1, 10)], "plateau": [(0.1, 10), (0.01, 1)], "second": [(0.05, 5)]}
CAMPAIGN = """
budget = 100
data = [{ file = "data.csv", perturbation = "wild_type" }]

[models]
first = { file = "first.ant", known = { rest = 0 } }
plateau = { file = "first.ant" }
second = { file = "second.ant", observables = { A = "B" }, perturbations.high = { set = { B = 8 } } }

[parameters]
k = { bounds = [0.1, 10] }
rest = { bounds = [0.01, 1] }
q = { bounds = [0.05, 5] }

[noise]
absolute = 0.1

[perturbations]
wild_type = { price = 0 }
high = { price = 5, set = { A = 8 } }

[assays]
start = { price = 10, observe = ["A"], times = [0], repeat = 3 }
course = { price = 10, observe = ["A"], times = [0.2, 1, 3, 9], repeat = 3 }

[predictions.late]
observe = ["A"]
times = [5, 20]
"""
TIMES, VALUES = [0.25, 0.5, 1, 2], [1.5, 1.2, 0.72, 0.36]


class Bench:
    """A folder with three decay laws as rivals."""

    def __init__(self, folder):
        self.folder = folder
        for name, text in MODELS.items():
            (folder / name).write_text(text)
        self.measure(TIMES, VALUES)

    def measure(self, times, values):
        self.times, self.values = np.array(times, float), np.array(values, float)
        rows = "".join(f"{t},{v}\n" for t, v in zip(self.times, self.values, strict=True))
        (self.folder / "data.csv").write_text(f"time,A\n{rows}")

    def write(self, *edits, text=CAMPAIGN):
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        (self.folder / "campaign.toml").write_text(text)
        return self.folder / "campaign.toml"

    def start(self, *edits, text=CAMPAIGN, **settings):
        settings = {"seed": 1, "workers": 1, "version_space": 400, "walks": 50} | settings
        return edentui.load_campaign(self.write(*edits, text=text)).start(self.folder / "run", **settings)

    def grid(self, model, bounds=None):
        """The midpoints of a fine grid over the log-uniform prior, and the log-likelihood at each."""
        shares = (np.arange(600) + 0.5) / 600
        axes = [low * (high / low) ** shares for low, high in bounds or BOUNDS[model]]
        points = [axis.reshape(-1, 1) for axis in np.meshgrid(*axes)]
        return points, stats.norm.logpdf(self.values, CURVES[model](self.times, *points), 0.1).sum(axis=1)

    def log_evidence(self, model, bounds=None):
        _, llh = self.grid(model, bounds)
        return special.logsumexp(llh) - np.log(len(llh))


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def curves():
    return CURVES
