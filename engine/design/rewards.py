"""What a set of experiments is worth to one oracle, from the shares of D_param and D_pred that it leaves."""

from collections.abc import Callable

import numpy as np

from engine.arrays import Floats

PREDICTION_WEIGHT = 0.6
_LEAST_SHARE = 1e-6  # an exact reading must not be worth infinitely much


def _gain(share: Floats) -> Floats:
    return -np.log((share + _LEAST_SHARE) / (1 + _LEAST_SHARE))


def _reduction(share: Floats) -> Floats:
    return np.clip(1 - share, 0, 1)


REWARDS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "log": lambda param, pred: _gain(param) + PREDICTION_WEIGHT * _gain(pred),
    "product": lambda param, pred: _reduction(param) * _reduction(pred),
    "param": lambda param, pred: _gain(param),
    "pred": lambda param, pred: _gain(pred),
}
