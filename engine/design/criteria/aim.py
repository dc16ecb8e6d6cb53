"""What the design is to make small, and the reward for doing so.

Whatever values experiments gives four *losses*: D_param, D_pred, the doubt between models (1 - Σp², the
expected Brier score), and the information gained about the targets, in nats and negated.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats

PARAM, PRED, MODEL, ENTROPY = range(4)
PREDICTION_WEIGHT = 0.6  # against D_param's 1. A convention: it was picked from 0.25 to 1 on DREAM7
_LEAST_SHARE = 1e-6  # an exact reading must not be worth infinitely much
_SETTLED_DOUBT = 0.02  # what is left when one model has a probability of 0.99


def _log_gain(share: Floats) -> Floats:
    return -np.log((share + _LEAST_SHARE) / (1 + _LEAST_SHARE))


def _reduction(share: Floats) -> Floats:
    return np.clip(1 - share, 0, 1)


# Of the shares of D_param and D_pred that are left, and the information gained.
REWARDS: dict[str, Callable[[Floats, Floats, Floats], Floats]] = {
    "log": lambda param, pred, _: _log_gain(param) + PREDICTION_WEIGHT * _log_gain(pred),
    "product": lambda param, pred, _: _reduction(param) * _reduction(pred),
    "param": lambda param, pred, _: _log_gain(param),
    "pred": lambda param, pred, _: _log_gain(pred),
    "information": lambda param, pred, information: information,
}
_LOSSES_READ = {"param": [PARAM], "pred": [PARAM, PRED], "information": [ENTROPY]}


@dataclass(frozen=True, eq=False)
class Aim:
    """For goals, `targets` and `predictions` take the place of D_param and D_pred: they weigh, by name, the
    unknowns' variances as searched and the predictions' squared relative errors.

    `models` weighs the doubt between models, and `learning` all the rest. `decide_at` is the probability
    that a model has yet to pass, where a verdict is wanted first.
    """

    reward: str = "log"
    targets: Mapping[str, float] | None = None
    predictions: Mapping[str, float] | None = None
    models: float = 1.0
    learning: float = 1.0
    decide_at: float | None = None

    @property
    def losses(self) -> list[int]:
        """Those that the reward may depend on."""
        return [*_LOSSES_READ.get(self.reward, [PARAM, PRED]), MODEL]

    def value(self, after: Floats, now: Floats) -> Floats:
        """The reward for going from some losses to others. The first axis of both is the kind of loss."""
        with np.errstate(all="ignore"):
            param, pred = (shares(after[kind], now[kind]) for kind in (PARAM, PRED))
        # Where only one of the two is at stake, it stands for both.
        param = np.where(now[PARAM] > 0, param, pred)
        pred = np.where(now[PRED] > 0, pred, param)
        learnt = REWARDS[self.reward](param, pred, np.nan_to_num(now[ENTROPY] - after[ENTROPY]))
        decided = np.log((now[MODEL] + _SETTLED_DOUBT) / (after[MODEL] + _SETTLED_DOUBT))
        return self.learning * learnt + self.models * decided


def shares(after: Floats, now: Floats) -> Floats:
    """Of an error, what is left. That is all of it where there was none, or where a solve overflowed."""
    with np.errstate(all="ignore"):
        left = np.maximum(after, 0) / now
    return np.where(np.isfinite(left), left, 1.0)
