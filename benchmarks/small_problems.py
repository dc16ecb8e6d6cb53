"""Nonlinear design problems with one to three unknowns, each stated twice: as a campaign, and in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import integrate, stats

CASES = Path(__file__).parent / "cases"


@dataclass(frozen=True)
class Gaussian:
    sd: float
    floor: float = -np.inf

    @property
    def stated(self) -> str:
        return f"absolute = {self.sd}" + (f", floor = {self.floor}" if self.floor > -np.inf else "")

    def draw(self, means, rng):
        return np.maximum(rng.normal(means, self.sd), self.floor)

    def log_density(self, readings, means):
        normal = stats.norm(means, self.sd)
        return np.where(readings <= self.floor, normal.logcdf(self.floor), normal.logpdf(readings))


class Counts:
    stated = 'distribution = "poisson"'

    def draw(self, means, rng):
        return rng.poisson(means).astype(float)

    def log_density(self, readings, means):
        return stats.poisson.logpmf(readings, means)


@dataclass(frozen=True)
class Successes:
    trials: int

    @property
    def stated(self) -> str:
        return f'distribution = "binomial", trials = {self.trials}'

    def draw(self, means, rng):
        return rng.binomial(self.trials, means).astype(float)

    def log_density(self, readings, means):
        return stats.binom.logpmf(readings, self.trials, means)


@dataclass(frozen=True)
class Small:
    """Priors are log-uniform within `bounds`, and each purchase costs the same. `menu` has, by experiment,
    a function from the unknowns to the readings' means. The evaluator tells `outcomes` kinds of result apart
    while more purchases are to come. `campaign` is the file's text, or else it is among the cases."""

    name: str
    bounds: dict[str, tuple[float, float]]
    targets: list[str]
    purchases: int
    noise: Gaussian | Counts | Successes
    menu: dict[str, Callable[..., np.ndarray]]
    outcomes: int = 24
    campaign: str = ""

    def write(self, folder: Path) -> Path:
        if not self.campaign:
            return CASES / self.name / "campaign.toml"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.ant").write_text("x' = -x; x = 1")
        (folder / "campaign.toml").write_text(self.campaign)
        return folder / "campaign.toml"


def _read_at(curve: Callable[..., np.ndarray], times) -> Callable[..., np.ndarray]:
    return lambda **unknowns: curve(np.array(times, float), **unknowns)


def _own(name, bounds, targets, purchases, noise, curves, outcomes=24) -> Small:
    """`curves` has a formula, the same as a function, and the times of each assay that reads it."""
    menu, assays, observables = {}, [], []
    for k, (formula, curve, schedules) in enumerate(curves):
        observables.append(f'y{k} = "{formula}"')
        for times in schedules:
            label, times = f"a{len(menu)}", [float(f"{time:.3g}") for time in np.atleast_1d(times)]
            menu[f"wild_type/{label}"] = _read_at(curve, times)
            assays.append(f'{label} = {{ price = 1, observe = ["y{k}"], times = {times}, repeat = 5 }}')
    lines = [
        f'model = "model.ant"\nbudget = {purchases}\ntargets = {targets}\nnoise = {{ {noise.stated} }}',
        "[parameters]", *(f"{key}.bounds = {list(ends)}" for key, ends in bounds.items()),
        "[observables]", *observables, "[assays]", *assays,
    ]  # fmt: skip
    return Small(name, bounds, targets, purchases, noise, menu, outcomes, "\n".join(lines))


def _hill(t, K, n=4):
    return 1 / (1 + (K / t) ** n)


def _bump(t, T, A, width=0.15):
    return A * np.exp(-((np.log(t / T) / width) ** 2))


def _settled(start: float) -> Callable[..., np.ndarray]:
    """The bistable case's x / K after 60 time units."""

    def reading(K):
        def rate(_, u):
            return 0.02 + 2 * u**4 / (1 + u**4) - u

        return integrate.solve_ivp(rate, (0, 60), start / K[:, 0], rtol=1e-7).y[:, -1:]

    return reading


def _cases() -> list[Small]:
    doses = [float(f"{dose:.3g}") for dose in np.logspace(-1.75, 1.75, 15)]
    starts = [float(f"{start:.3g}") for start in np.logspace(-0.875, 0.875, 15)]
    waves = {
        f"wild_type/t{t}": _read_at(lambda t, w: np.cos(w * t), [t, t + 0.5, t + 1])
        for t in (2, 5, 10, 20, 50)
    }
    killed = {f"d{d:g}/a": lambda K, d=d: np.where(d > K, np.exp(-5), 1) for d in doses}
    windows = [
        [2.09, 2.4, 2.76],
        [3.34, 3.84, 4.42],
        [5.35, 6.14, 7.07],
        [8.55, 9.83, 11.3],
        [13.68, 15.73, 18.09],
        [21.89, 25.17, 28.94],
        [35.03, 40.27, 46.31],
    ]
    piloted = {f"wild_type/at{k}": _read_at(_bump, times) for k, times in enumerate(windows)}
    piloted["wild_type/pilot"] = _read_at(lambda t, T, A: _hill(t, T), [3, 6, 12, 24, 40])
    return [
        Small("oscillator", {"w": (0.8, 1.2)}, ["w"], 1, Gaussian(0.2), waves),
        Small("all-or-none", {"K": (0.01, 100)}, ["K"], 5, Gaussian(0.05), killed, 2),
        Small(
            "bistable",
            {"K": (0.1, 10)},
            ["K"],
            4,
            Gaussian(0.05),
            {f"d{s:g}/a": _settled(s) for s in starts},
            2,
        ),
        Small("pilot", {"T": (2, 50), "A": (0.1, 10)}, ["A"], 2, Gaussian(0.01), piloted),
    ]


def problems() -> list[Small]:
    decades, wide = np.logspace(-1.5, 1.5, 7), {"K": (0.01, 100)}
    threes = [[t / 1.25, t, t * 1.25] for t in (3, 6, 12, 24)]
    return [
        *_cases(),
        _own("steep switch", wide, ["K"], 3, Gaussian(0.1), [("1 / (1 + (K / time)^4)", _hill, decades)], 8),
        _own(
            "quantal response",
            wide,
            ["K"],
            3,
            Successes(3),
            [("1 / (1 + (K / time)^2)", lambda t, K: _hill(t, K, 2), decades)],
            4,
        ),
        _own(
            "dilution counts",
            wide,
            ["K"],
            2,
            Counts(),
            [("30 * exp(-K * time) + 0.5", lambda t, K: 30 * np.exp(-K * t) + 0.5, decades)],
        ),
        _own(
            "decay to a floor",
            wide,
            ["K"],
            2,
            Gaussian(0.03, 0.2),
            [("exp(-K * time)", lambda t, K: np.exp(-K * t), [[t / 2, t] for t in decades])],
        ),
        _own(
            "frequency ladder",
            {"w": (1, 2)},
            ["w"],
            2,
            Gaussian(0.15),
            [("sin(w * time)", lambda t, w: np.sin(w * t), [[t, t + 1] for t in (1, 3, 6, 12, 25, 50)])],
        ),
        _own(
            "frequency and amplitude",
            {"w": (1, 2), "A": (0.5, 2)},
            ["w", "A"],
            2,
            Gaussian(0.15),
            [
                (
                    "A * sin(w * time)",
                    lambda t, w, A: A * np.sin(w * t),
                    [[t, t + 0.7, t + 1.4] for t in (0.5, 2, 5, 12, 30)],
                )
            ],
        ),
        _own(
            "lag, then growth",
            {"T": (1, 30), "r": (0.3, 3)},
            ["T", "r"],
            2,
            Gaussian(0.05),
            [
                (
                    "piecewise(1 - exp(-r * (time - T)), time > T, 0)",
                    lambda t, T, r: -np.expm1(-r * np.maximum(t - T, 0)),
                    [[t, 1.4 * t, 2 * t] for t in (1, 2, 4, 8, 16)],
                )
            ],
        ),
        _own(
            "step of unknown height",
            {"K": (0.1, 10), "A": (0.5, 2)},
            ["K", "A"],
            3,
            Gaussian(0.15),
            [("piecewise(A, time > K, 0)", lambda t, K, A: A * (t > K), np.logspace(-0.75, 0.75, 7))],
            6,
        ),
        _own(
            "pilot for a peak",
            {"T": (2, 36), "A": (0.3, 3)},
            ["A"],
            2,
            Gaussian(0.05),
            [
                ("A * exp(-(ln(time / T) / 0.25)^2)", lambda t, T, A: _bump(t, T, A, 0.25), threes),
                ("1 / (1 + (T / time)^4)", lambda t, T, A: _hill(t, T), [[4, 8, 16]]),
            ],
        ),
        _own(
            "Hill curve",
            {"K": (0.1, 10), "n": (1, 6), "A": (0.7, 1.4)},
            ["K", "n"],
            2,
            Gaussian(0.07),
            [
                (
                    "A / (1 + (K / time)^n)",
                    lambda t, K, n, A: A * _hill(t, K, n),
                    [[0.2, 1, 5], *([t / 1.5, t, t * 1.5] for t in (0.2, 0.6, 1.7, 5))],
                )
            ],
        ),
    ]
