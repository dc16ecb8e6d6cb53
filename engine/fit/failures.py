"""Whether failed solves cut the posterior off where the data would have it go on."""

import numpy as np

from engine.arrays import Floats
from engine.fit.posterior import Posterior

_PROBES, _BISECTIONS = 400, 8
_STEP = 0.5  # of the difference between two members
_STILL_FITS = 3.0  # in log-likelihood, above the member that a probe starts from
_FEWEST_CUTS = 3


def failure_notes(posterior: Posterior, members: Floats, rng: np.random.Generator) -> list[str]:
    """Steps away from some members. Where one fails, the fit is judged at the last point that is solved."""
    space = posterior.space
    starts, first, second = members[rng.integers(len(members), size=(3, _PROBES))]
    ends = starts + _STEP * (first - second)
    failed = np.isfinite(space.prior.cost(ends))
    failed[failed] = np.isinf(posterior.cost(ends[failed]))
    starts, solved, ends = starts[failed], starts[failed], ends[failed]
    if len(starts) < _FEWEST_CUTS:
        return []
    for _ in range(_BISECTIONS):
        middles = (solved + ends) / 2
        fine = np.isfinite(posterior.cost(middles))[:, None]
        solved, ends = np.where(fine, middles, solved), np.where(fine, ends, middles)
    cuts = solved[posterior.cost(solved) < posterior.cost(starts) + _STILL_FITS]
    if len(cuts) < _FEWEST_CUTS:
        return []

    offsets = (cuts.mean(axis=0) - members.mean(axis=0)) / (members.std(axis=0) + 1e-300)
    column = int(np.abs(offsets).argmax())
    edge = np.median(space.vectors(cuts)[:, space.free[column]])
    name, side = space.free_unknowns[column].name, "above" if offsets[column] > 0 else "below"
    return [
        f"Solves fail for some parameters that fit the data, mostly where {name} is {side} about {edge:.3g}. "
        "They count as impossible, so the estimate and the intervals may be cut off there. "
        "Try such values with `eden simulate`."
    ]
