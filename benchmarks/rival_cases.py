"""Problems with rival models, each as a campaign and, apart from the engine, in closed form."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import antimony
import numpy as np

from engine.arrays import Floats

# From values [member, unknown] and settings [experiment, 2], the means [member, experiment, reading].
Means = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Model:
    text: str
    bounds: dict[str, tuple[float, float]]  # of log-uniform priors
    means: Means

    @property
    def log_bounds(self) -> Floats:
        return np.log(list(self.bounds.values())).T


@dataclass(frozen=True, eq=False)
class Case:
    """An experiment has two settings: two inputs read at time 1, or else one input and the time."""

    title: str
    models: dict[str, Model]
    inputs: tuple[str, ...]
    settings: Floats
    prices: Floats
    noise: dict[str, float]  # by observable
    start: int  # experiments that are drawn at random, and are free
    published: tuple[float, ...] | None = None  # true values for every model; else they come from its prior

    def id_of(self, experiment: int) -> str:
        return f"e{experiment}/read{experiment}"

    def time_of(self, experiment: int) -> float:
        return 1.0 if len(self.inputs) == 2 else float(self.settings[experiment, 1])

    def write(self, folder: Path, budget: float, aim: str, models: list[str] | None = None) -> Path:
        lines = [f'budget = {budget}\naim = "{aim}"\n[models]']
        for name in models or self.models:
            (folder / f"{name}.xml").write_text(_as_sbml(self.models[name].text))
            priors = ", ".join(f"{k} = {{ bounds = {list(b)} }}" for k, b in self.models[name].bounds.items())
            lines.append(f'{name} = {{ file = "{name}.xml", parameters = {{ {priors} }} }}')
        lines += [
            "[observables]",
            *(f"{y} = {{ noise = {{ absolute = {sd} }} }}" for y, sd in self.noise.items()),
        ]
        for k, (row, price) in enumerate(zip(self.settings, self.prices, strict=True)):
            values = ", ".join(f"{name} = {value}" for name, value in zip(self.inputs, row, strict=False))
            lines.append(f"[perturbations.e{k}]\nprice = 0\nset = {{ {values} }}")
            lines.append(f'[assays.read{k}]\nprice = {price}\nonly = ["e{k}"]\nrepeat = 40')
            lines.append(f"observe = {list(self.noise)}\ntimes = [{self.time_of(k)}]")
        (folder / "campaign.toml").write_text("\n".join(lines))
        return folder / "campaign.toml"


@cache
def _as_sbml(text: str) -> str:
    """Once, and not for each of hundreds of campaigns."""
    antimony.loadAntimonyString(text)
    return antimony.getSBMLString(antimony.getMainModuleName())


def _kinetics(first: str, second: str, denominators: Callable[..., tuple[Floats, Floats]]) -> Model:
    def means(values: Floats, settings: Floats) -> Floats:
        (k1, k2, k3, k4), (x1, x2) = values.T[..., None], settings.T
        a, b = denominators(1 + k3 * x1 + k4 * x2, k3, k4, x1, x2)
        return np.stack([k1 * x1 * x2 / a, k2 * x1 * x2 / b], axis=-1)

    text = "x1 = 5; x2 = 5; k1 = 1; k2 = 1; K3 = 1; K4 = 1; d := 1 + K3 * x1 + K4 * x2\n"
    text += f"y1 := k1 * x1 * x2 / {first}\ny2 := k2 * x1 * x2 / {second}\n"
    return Model(text, dict.fromkeys(["k1", "k2", "K3", "K4"], (1e-4, 1.0)), means)


def _grid(*axes: list[float]) -> Floats:
    return np.array(list(itertools.product(*axes)), float)


_CONCENTRATIONS = _grid([5, 17.5, 30, 42.5, 55], [5, 17.5, 30, 42.5, 55])
BUZZI_FERRARIS = Case(
    "Buzzi-Ferraris",
    {
        "m1": _kinetics("d", "d", lambda d, k3, k4, x1, x2: (d, d)),
        "m2": _kinetics("d^2", "(1 + K3 * x1)^2", lambda d, k3, k4, x1, x2: (d**2, (1 + k3 * x1) ** 2)),
        "m3": _kinetics(
            "(1 + K3 * x2)^2",
            "(1 + K4 * x1)^2",
            lambda d, k3, k4, x1, x2: ((1 + k3 * x2) ** 2, (1 + k4 * x1) ** 2),
        ),
        "m4": _kinetics("d", "(1 + K3 * x1)", lambda d, k3, k4, x1, x2: (d, 1 + k3 * x1)),
    },
    ("x1", "x2"),
    _CONCENTRATIONS,
    np.ones(len(_CONCENTRATIONS)),
    {"y1": 0.35**0.5, "y2": 0.0023**0.5},
    start=5,
    # Over most of the wide priors the rivals coincide, or the signal is under the noise.
    published=(0.1, 0.01, 0.1, 0.01),
)


def _curve(formula: Callable[..., Floats]) -> Means:
    return lambda values, settings: formula(*settings.T, *values.T[..., None])[..., None]


def _pulse(first: Floats, second: Floats, t: Floats) -> Floats:
    """(exp(-first t) - exp(-second t)) / (second - first)"""
    return (np.exp(-first * t) - np.exp(-second * t)) / (second - first)


def _reversible(dose: Floats, t: Floats, k1: Floats, k2: Floats, back: Floats) -> Floats:
    total = k1 + k2 + back
    gap = np.sqrt(total**2 - 4 * k1 * k2)
    return dose * k1 * _pulse((total - gap) / 2, (total + gap) / 2, t)


_RATE = (0.1, 2.0)
_TIMED = _grid([0.5, 1, 2], [0.25, 0.5, 1, 2, 4, 8, 16])
_BY_DOSE_AND_TIME = np.round(1 + _TIMED[:, 0] / 4 + _TIMED[:, 1] / 32, 2)
DECAY = Case(
    "Decay: first order, second order, or with a plateau",
    {
        "first": Model("A = 1; k = 1; A' = -k * A", {"k": _RATE}, _curve(lambda a, t, k: a * np.exp(-k * t))),
        "second": Model(
            "A = 1; k = 1; A' = -k * A^2", {"k": _RATE}, _curve(lambda a, t, k: a / (1 + k * a * t))
        ),
        "plateau": Model(
            "A = 1; k = 1; rest = 1; A' = k * (rest - A)",
            {"k": _RATE, "rest": (0.1, 0.4)},
            _curve(lambda a, t, k, rest: rest + (a - rest) * np.exp(-k * t)),
        ),
    },
    ("A",),
    _TIMED,
    _BY_DOSE_AND_TIME,
    {"A": 0.03},
    start=1,
)
_CHAIN = "A = 1; B = 0; k1 = 1; k2 = 1; back = {}; A' = back * B - k1 * A; B' = k1 * A - (k2 + back) * B"
CHAIN = Case(
    "A → B → C, with or without a way back",
    {
        "onward": Model(
            _CHAIN.format(0),
            {"k1": _RATE, "k2": _RATE},
            _curve(lambda a, t, k1, k2: a * k1 * _pulse(k1, k2, t)),
        ),
        "reversible": Model(
            _CHAIN.format(1), {"k1": _RATE, "k2": _RATE, "back": (0.2, 2.0)}, _curve(_reversible)
        ),
    },
    ("A",),
    _TIMED,
    _BY_DOSE_AND_TIME,
    {"B": 0.015},
    start=1,
)
CASES = (BUZZI_FERRARIS, DECAY, CHAIN)
