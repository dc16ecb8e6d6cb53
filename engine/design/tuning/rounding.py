"""Numbers that a lab can pipette: as few digits as lose next to nothing."""

import math

import numpy as np

from engine.arrays import Floats
from engine.design.tuning.layout import SettingAxis
from engine.design.tuning.search import Landscape
from engine.problem.setting import tidy

LOSS = 0.008  # of the gain, or of the error that is left if that is less, for all numbers together
_MOST_DIGITS = 9  # a threshold that has been bisected twenty times needs seven


def rounded(land: Landscape, design: Floats) -> Floats:
    """Every number ends on an allowed value, and the design stays allowed wherever some rounding is."""
    layout, best = land.layout, land.scores(design[None])[0]
    allowance = LOSS * land.unit(design)
    for column, axis in enumerate(layout.axes):
        if axis.listed:
            continue
        values = _roundings(axis, design[column])
        trials = np.tile(design, (len(values), 1))
        trials[:, column] = values
        trials = layout.repaired(trials)
        scores = land.scores(trials)
        # A time that the repair has moved, or that has moved an earlier one, is not round.
        is_kept = np.isclose(
            trials[:, : column + 1], np.c_[np.tile(design[:column], (len(values), 1)), values], 1e-12, 0
        )
        scores[~is_kept.all(axis=1)] = -np.inf
        enough = scores >= best - allowance * (column + 1) / len(layout.axes)
        if np.isfinite(scores).any():
            design = trials[enough.argmax() if enough.any() else scores.argmax()]
    return design


def _roundings(axis: SettingAxis, value: float) -> list[float]:
    """The allowed values around this one, the roundest first, and the nearer of two that are alike."""
    setting = axis.setting
    bounds = [
        bound
        for bound in (setting.lower, setting.upper)
        if abs(bound - value) < 0.05 * abs(value) or bound == 0
    ]
    first = 10.0 ** math.floor(math.log10(abs(value) or 1))
    units = [first / 10**digits * half for digits in range(_MOST_DIGITS) for half in (1, 0.5)]
    pairs = [
        sorted((math.floor(value / u) * u, math.ceil(value / u) * u), key=lambda v: abs(v - value))
        for u in units
    ]
    steps = [value - setting.step / 2, value + setting.step / 2]
    allowed = setting.nearest(np.array([*bounds, *np.ravel(pairs), *steps]))
    return list(dict.fromkeys(map(tidy, allowed)))
