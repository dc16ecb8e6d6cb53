"""Rival models in words. `eden status` prints them, so they need no NumPy."""

import math
from bisect import bisect_left

from edentui.terminal.text import number
from engine.record.models import Contrast, ModelReport, chance

HEADINGS = ("Model", "Probability", "Log-evidence", "AIC", "BIC", "Fits")


def probability(report: ModelReport) -> str:
    error = report["probability_error"]
    return chance(report["probability"]) + (f" ± {error:.3f}" if error >= 5e-4 else "")


def row(name: str, report: ModelReport) -> tuple[str, ...]:
    evidence, aic, bic = (
        f"{value:,.2f}" if abs(value) < 1e6 else number(value)
        for value in (report["log_evidence"], report["aic"], report["bic"])
    )
    return name, probability(report), evidence, aic, bic, "yes" if report["fits"] else "no"


def contrast_in_words(contrast: Contrast) -> str:
    """At the reading where the models' medians lie furthest apart."""
    times, bands = contrast["times"], contrast["bands"]

    def gap(place: int) -> float:
        medians = [median[place] for _, median, _ in bands.values() if math.isfinite(median[place])]
        return max(medians, default=0.0) - min(medians, default=0.0)

    place = max((min(bisect_left(times, time), len(times) - 1) for time in contrast["read"]), key=gap)
    when = "the steady state" if math.isinf(times[place]) else f"time {number(times[place], 3)}"
    ranges = (
        f"{name} {number(low[place], 3)} to {number(high[place], 3)}"
        for name, (low, _, high) in bands.items()
    )
    return f"{contrast['observable']} under {contrast['perturbation']} at {when}: {'; '.join(ranges)}"
