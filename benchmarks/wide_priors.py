"""Chosen settings against a hand-made menu, by the errors that they really leave.

Results are simulated and fitted with SciPy alone. Both designs meet the same truths and the same noise.
"""

import itertools
import re
import tomllib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import optimize

from benchmarks import classics
from benchmarks.classics import Classic
from benchmarks.efficiencies import load, proposed
from campaigns.catalogue import locate
from engine.arrays import Floats
from engine.record.settings import Settings

TRUTHS = 48


def reactor_menu() -> Iterator[dict[str, Any]]:
    """One temperature for each half of the run: at a single one, A and E cannot be told apart."""
    for first, second in itertools.product(range(300, 701, 100), repeat=2):
        yield {"CA": 5, "T": [first] * 4 + [second] * 4}


def yeast_menu() -> Iterator[dict[str, Any]]:
    for biomass, dilution, feed in itertools.product((1, 5.5, 10), (0.05, 0.125, 0.2), (5, 20, 35)):
        yield {"biomass": biomass, "dilution": [dilution] * 5, "feed": [feed] * 5}


def with_menu(campaign: str, menu: list[dict[str, Any]], price: float, span: float) -> str:
    """The campaign with these as named perturbations, in place of its own."""
    tables = []
    for number, design in enumerate(menu):
        starts = ", ".join(
            f"{name} = {value}" for name, value in design.items() if not isinstance(value, list)
        )
        steps = ", ".join(
            f"{{ at = {k * span}, set = {{ {name} = {value} }} }}"
            for name, values in design.items()
            if isinstance(values, list)
            for k, value in enumerate(values)
        )
        tables.append(
            f"[perturbations.m{number}]\nprice = {price}\nset = {{ {starts} }}\nsteps = [{steps}]\n"
        )
    return re.sub(r"\[perturbations\..*?(?=\[assays)", "".join(tables), campaign, flags=re.DOTALL)


def realised_errors(classic: Classic, priors: dict[str, Any], design: Any, count: int) -> Floats:
    """For each truth, the mean squared error of the posterior's mode, in decades."""
    centre = np.log10([each["median"] for each in priors.values()])
    width = np.array([each["log10_sd"] for each in priors.values()])
    low, high = np.log10([each["bounds"] for each in priors.values()]).T
    errors = []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        truth = next(
            t for t in rng.normal(centre, width, (100, len(centre))) if ((low < t) & (t < high)).all()
        )
        exact = classic.readings(10**truth, design)
        data = exact + rng.normal(size=len(exact))

        def residuals(point: Floats, data: Floats = data) -> Floats:
            return np.concatenate([classic.readings(10**point, design) - data, (point - centre) / width])

        fit = optimize.least_squares(
            residuals, truth, bounds=(low, high), diff_step=1e-5, xtol=1e-4, ftol=1e-5
        )
        errors.append(np.mean((fit.x - truth) ** 2))
    return np.array(errors)


def measure(quick: bool) -> str:
    count, rows = 6 if quick else TRUTHS, []
    for name, classic, menu, prices, span in (
        ("reactor", classics.REACTOR, list(reactor_menu()), (80, 100), 0.125),
        ("yeast", classics.YEAST, list(yeast_menu()), (400, 500), 8),
    ):
        text = re.sub(r"budget = \d+", f"budget = {prices[1]}", locate(name).read_text())
        (tuned,) = proposed(load(classic.model, text), Settings(seed=1))
        (picked,) = proposed(load(classic.model, with_menu(text, menu, prices[0], span)), Settings(seed=1))
        designs = tuned["settings"], menu[int(picked["experiment"].partition("/")[0][1:])]
        ours, theirs = (
            realised_errors(classic, tomllib.loads(text)["parameters"], d, count) for d in designs
        )
        resampled = np.random.default_rng(0).integers(count, size=(2_000, count))
        low, high = np.quantile(ours[resampled].mean(axis=1) / theirs[resampled].mean(axis=1), [0.025, 0.975])
        ratio = f"{ours.mean() / theirs.mean():.2f} ({low:.2f}–{high:.2f})"
        means = f"{theirs.mean():.2g} | {ours.mean():.2g}"
        rows.append(f"| {name.title()} | {len(menu)} | {means} | {ratio} | 0.5 or less |")
    table = "\n".join(rows)
    return f"""## Chosen settings against a hand-made menu

The mean squared error, in decades, after the first purchase of the bundled campaign, over {count} truths
drawn from its prior. The search picks from the menu, or chooses the settings. SciPy simulates each result
and finds the posterior's mode, starting at the truth. Intervals are 95%, by a paired bootstrap.

| Campaign | Menu size | Error with the menu | With chosen settings | Ratio | Target |
|---|--:|--:|--:|--:|--:|
{table}
"""
