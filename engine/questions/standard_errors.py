"""Classical standard errors: from the Fisher information of some experiments alone, at the estimate."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.design.criteria.aim import Aim
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.linearisation import Linearisation
from engine.design.criteria.scales import PredictionScale
from engine.design.criteria.valuation import Valuation
from engine.problem.problem import Experiment
from engine.questions.precision import revealed_by, stated_errors

_RTOL = 1e-8  # looser slopes would make confounded unknowns look just separable
_SINGULAR = 1e-12  # of the largest eigenvalue of the information, scaled to a unit diagonal
_INVOLVED = 1e-8  # an unknown's squared share in the directions that have no information


def standard_errors(
    valuation: Valuation, place: int, experiments: Sequence[Experiment]
) -> dict[str, float | None]:
    """For the rival at this place. None for an unknown that the experiments leave open."""
    rival, posterior = valuation.rivals[place], valuation.posteriors[place]
    posterior = posterior.tuned(replace(posterior.accuracy, rtol=min(posterior.accuracy.rtol, _RTOL)))
    estimates = np.tile(rival.belief.estimate, (GROUP, 1))
    predictions = PredictionScale(posterior, estimates, Aim())
    linear = Linearisation(posterior, estimates, Aim(), predictions, rival.belief.members)

    information, revealed = np.zeros((linear.size, linear.size)), revealed_by(experiments)
    for experiment, count in Counter(experiments).items():
        rows = linear.rows(valuation.bound(experiment, place).series)
        information += count * linear.information(list(rows.values()), list(rows))[0]
    errors = stated_errors(rival, _variances(information))
    return {
        name: 0.0 if name in revealed else error if math.isfinite(error) else None
        for name, error in errors.items()
    }


def _variances(information: Floats) -> Floats:
    """The diagonal of the inverse; infinite for what has a part in a direction with no information."""
    scales = np.sqrt(np.maximum(np.diag(information), 0))
    scales[scales == 0] = 1
    strengths, directions = np.linalg.eigh(information / np.outer(scales, scales))
    is_seen = strengths > _SINGULAR * strengths.max(initial=1)
    variances = (directions[:, is_seen] ** 2 / strengths[is_seen]).sum(axis=1) / scales**2
    return np.where((directions[:, ~is_seen] ** 2).sum(axis=1) > _INVOLVED, np.inf, variances)
