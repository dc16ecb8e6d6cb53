"""The time to a first proposal with many settings, beside SciPy's optimiser on the same problem."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize

import edentui
from benchmarks import classics
from benchmarks.classics import Classic, loss

GOOD_ENOUGH = 0.97  # of the best A-efficiency known
PATIENCE = 25.0  # seconds for SciPy on each problem
RANGES = {
    "reactor": {"CA": (1, 5, 1), "T": (300, 700, 8)},
    "yeast": {"biomass": (1, 10, 1), "dilution": (0.05, 0.2, 5), "feed": (5, 35, 5)},
}


def ours(classic: Classic, campaign: str) -> tuple[float, Mapping[str, Any]]:
    """From the campaign file to the proposal, with the fit and the start of two workers."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.ant").write_text(classic.model)
        Path(folder, "campaign.toml").write_text(campaign)
        began = time.perf_counter()
        with edentui.load_campaign(Path(folder, "campaign.toml")).start(
            Path(folder, "run"), workers=2, seed=1
        ) as study:
            (proposal,) = study.proposals()
            return time.perf_counter() - began, proposal.settings


def by_scipy(classic: Classic, name: str, patience: float) -> tuple[float, float]:
    """L-BFGS-B from random starts, until a design is good enough. Gives the seconds and the efficiency."""
    began, best, rng = time.perf_counter(), 0.0, np.random.default_rng(0)
    ends = np.cumsum([size for _, _, size in RANGES[name].values()])

    def cost(unit: np.ndarray) -> float:
        nonlocal best
        parts = zip(RANGES[name].items(), np.split(unit, ends[:-1]), strict=True)
        design = {key: (low + (high - low) * own).squeeze() for (key, (low, high, _)), own in parts}
        efficiency = classics.BEST_KNOWN[name, "A"] / loss("A", classic.information(design))
        best = max(best, efficiency)
        if best >= GOOD_ENOUGH or time.perf_counter() - began > patience:
            raise TimeoutError
        return float(-np.log(efficiency))

    while True:
        try:
            optimize.minimize(
                cost, rng.uniform(size=ends[-1]), bounds=[(0, 1)] * ends[-1], options={"eps": 1e-3}
            )
        except TimeoutError:
            return time.perf_counter() - began, best


def measure(quick: bool) -> str:
    rows = []
    for name, classic, price in (("reactor", classics.REACTOR, 100), ("yeast", classics.YEAST, 500))[
        : 1 if quick else 2
    ]:
        seconds, settings = ours(classic, classic.campaign(budget=price))
        efficiency = classics.BEST_KNOWN[name, "A"] / loss("A", classic.information(settings))
        their_seconds, theirs = by_scipy(classic, name, 1 if quick else PATIENCE)
        numbers = sum(np.size(value) for value in settings.values())
        figures = f"{seconds:.1f} | {efficiency:.2f} | {their_seconds:.1f} | {theirs:.2f}"
        rows.append(f"| {name.title()} | {numbers} | {figures} |")
    window = "times = { start = 0, stop = 40 }\nchoose_times = 9\nmin_spacing = 1"
    campaign = classics.YEAST.campaign(budget=500).replace(
        "times = { start = 4, stop = 40, step = 4 }", window
    )
    seconds, settings = ours(classics.YEAST, campaign)
    rows.append(
        f"| Yeast, with chosen times | {sum(map(np.size, settings.values()))} | {seconds:.1f} | | | |"
    )
    table = "\n".join(rows)
    return f"""## Time to a proposal with chosen settings

From the campaign file to the first proposal, on two workers, in one run each. The target is under 20 s.
SciPy's L-BFGS-B runs on one core, from random starts and at the nominal values alone, until its design has an
A-efficiency of {GOOD_ENOUGH}, or for {PATIENCE:g} s. pydex, MIDDoE and Pyomo.DoE are not measured.

| Problem | Settings | Seconds | A-efficiency | SciPy's seconds | Its efficiency |
|---|--:|--:|--:|--:|--:|
{table}
"""
