"""Classic design problems, with a judge that shares no code with the product: SciPy and closed forms.

"A" is the summed variance of the log parameters, and "D" the determinant of their information.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import integrate, optimize

from engine.arrays import Floats

Readings = Callable[[Floats, Any], Floats]  # of the parameters and a design, in units of their noise
LOCAL = 0.02  # decades: a prior so narrow makes the design local


def slopes(function: Callable[[Floats], Floats], values: Floats) -> Floats:
    """By the logarithm of each parameter, by central differences."""
    factors = np.exp(1e-4 * np.eye(len(values)))
    return np.column_stack([(function(values * f) - function(values / f)) / 2e-4 for f in factors])


def loss(criterion: str | Floats, information: Floats) -> float:
    """A design's efficiency is the best loss over its own. A vector asks for the variance along it."""
    if np.linalg.cond(information) > 1e14:
        return 1e300
    if isinstance(criterion, np.ndarray):
        return float(criterion @ np.linalg.solve(information, criterion))
    if criterion == "A":
        return float(np.trace(np.linalg.inv(information)))
    return float(np.linalg.det(information) ** (-1 / len(information)))


@dataclass(frozen=True)
class Classic:
    """`menu` is the campaign file from its noise on. `design` takes a proposal's settings to the judge."""

    model: str
    values: Mapping[str, float]
    menu: str
    readings: Readings
    design: Callable[[Mapping[str, Any]], Any]

    @property
    def vector(self) -> Floats:
        return np.array([*self.values.values()])

    def information(self, design: Any) -> Floats:
        rows = slopes(lambda values: self.readings(values, design), self.vector)
        return rows.T @ rows

    def campaign(self, log10_sd: float = LOCAL, budget: float = 1) -> str:
        priors = [f"{name} = {{ median = {v}, log10_sd = {log10_sd} }}" for name, v in self.values.items()]
        return "\n".join(
            ['model = "model.ant"', f"budget = {budget}", 'targets = "*"', "[parameters]", *priors, self.menu]
        )

    def best_exact(
        self, criterion: str | Floats, size: int, bounds: tuple[float, float], prior: Any = 0
    ) -> float:
        """The least loss of `size` points, by differential evolution."""

        def cost(roots: Floats) -> float:
            return float(np.log(loss(criterion, self.information(roots**2) + prior)))

        found = optimize.differential_evolution(
            cost, [np.sqrt(bounds)] * size, rng=0, tol=1e-4, popsize=8, maxiter=250
        )
        return float(np.exp(found.fun))


def _piecewise(
    rates: Callable[..., list[float]], start: Sequence[float], inputs: Any, span: float, reads: int
) -> Floats:
    """The states at `reads` even times in each interval of length `span`."""
    states = [np.array(start, float)]
    for held in inputs:
        times = np.linspace(0, span, reads + 1)
        solved = integrate.odeint(rates, states[-1], times, (held,), rtol=1e-10, atol=1e-12)
        states += list(solved[1:])
    return np.array(states[1:])


def reactor_readings(values: Floats, design: Any) -> Floats:
    def rates(state: Floats, _: float, temperature: float) -> list[float]:
        first, second = values[:2] * np.exp(-1000 * values[2:] / (8.314 * temperature)) * state[:2]
        return [-first, first - second, second]

    return _piecewise(rates, [design["CA"], 0, 0], design["T"], 0.125, 1).ravel() / 0.01


def yeast_readings(values: Floats, design: Any) -> Floats:
    def rates(state: Floats, _: float, held: tuple[float, float]) -> list[float]:
        (biomass, substrate), (dilution, feed) = state, held
        growth = values[0] * substrate / (values[1] * biomass + substrate)
        return [
            (growth - dilution - values[3]) * biomass,
            -growth * biomass / values[2] + dilution * (feed - substrate),
        ]

    held = list(zip(design["dilution"], design["feed"], strict=True))
    return (_piecewise(rates, [design["biomass"], 0.1], held, 8, 2) / np.sqrt([0.01, 0.05])).ravel()


def _bundled(name: str, values: Mapping[str, float], first_table: str, readings: Readings) -> Classic:
    from campaigns.catalogue import locate

    text = locate(name).read_text()
    menu = text[text.index(first_table) : text.index("[simulated_lab]")]
    return Classic(locate(name).with_name("model.ant").read_text(), values, menu, readings, dict)


REACTOR = _bundled(
    "reactor", {"A1": 84.79, "A2": 371.72, "E1": 7.78, "E2": 15.05}, "[noise]", reactor_readings
)
YEAST = _bundled(
    "yeast", {"mu_max": 0.31, "K": 0.18, "yield": 0.55, "death": 0.05}, "[observables]", yeast_readings
)
# The best losses known, from SciPy's optimisers at these values. The determinants are of the log parameters.
BEST_KNOWN = {
    ("reactor", "A"): 7.985e-4,
    ("reactor", "D"): 10 ** (-19.43 / 4),
    ("yeast", "A"): 2.118e-3,
    ("yeast", "D"): float(np.exp(-38.28 / 4)),
}


def _sampled(stop: float, size: int, noise: float) -> str:
    return f"""[noise]
absolute = {noise}
[assays.samples]
price = 1
observe = ["y"]
times = {{ start = 0, stop = {stop} }}
choose_times = {size}
"""


def _dosed(most: float, size: int, noise: float) -> str:
    return f"""[noise]
absolute = {noise}
[assays.doses]
price = 1
observe = ["y"]
times = [inf]
series = {{ x = {{ bounds = [0, {most}], choose = {size} }} }}
"""


def box_lucas(size: int) -> Classic:
    return Classic(
        "A = 1; y = 0; A' = -a * A; y' = a * A - b * y; a = 1; b = 1",
        {"a": 0.7, "b": 0.2},
        _sampled(20, size, 0.002),
        lambda p, t: p[0] / (p[0] - p[1]) * (np.exp(-p[1] * t) - np.exp(-p[0] * t)) / 0.002,
        lambda settings: np.array(settings["times"]),
    )


def atkinson_curve(values: Floats, times: Floats) -> Floats:
    return values[2] * (np.exp(-values[0] * times) - np.exp(-values[1] * times))


def atkinson(size: int, summary: str = "", noise: float = 0.02) -> Classic:
    times = "{ stop = 250, step = 0.05 }" if summary == "auc" else "{ stop = 3, step = 0.01 }"
    aim = f'[predictions.aim]\nobserve = ["y"]\ntimes = {times}\nsummary = ["{summary}"]' if summary else ""
    return Classic(
        "u = 1; v = 1; u' = -a * u; v' = -b * v; y := c * (u - v); a = 1; b = 1; c = 1",
        {"a": 0.05884, "b": 4.298, "c": 21.8},
        _sampled(48, size, noise) + aim,
        lambda values, times: atkinson_curve(values, times) / noise,
        lambda settings: np.array(settings["times"]),
    )


def atkinson_summary(kind: str, values: Floats) -> Floats:
    peak_time = np.log(values[1] / values[0]) / (values[1] - values[0])
    area = values[2] * (1 / values[0] - 1 / values[1])
    return np.array([{"auc": area, "time_of_max": peak_time, "max": atkinson_curve(values, peak_time)}[kind]])


def michaelis_menten(size: int) -> Classic:
    return Classic(
        "y := V * x / (K + x); x = 1; V = 1; K = 1",
        {"V": 212.7, "K": 0.064},
        _dosed(1.1, size, 0.3),
        lambda p, x: p[0] * x / (p[1] + x) / 0.3,
        lambda settings: np.array(settings["x"]),
    )


def emax(size: int) -> Classic:
    return Classic(
        "y := E0 + Emax * x / (ED50 + x); x = 1; E0 = 1; Emax = 1; ED50 = 1",
        {"E0": 60, "Emax": 294, "ED50": 25},
        _dosed(500, size, 0.3),
        lambda p, x: (p[0] + p[1] * x / (p[2] + x)) / 0.3,
        lambda settings: np.array(settings["x"]),
    )
