"""pydex on a classic problem. It does not move settings: it picks among candidates that it is given."""

from collections.abc import Callable

import numpy as np
from pydex.core.designer import Designer

from benchmarks.classics import Classic, loss
from engine.arrays import Floats


def best_candidate(classic: Classic, design: Callable[[Floats], object], candidates: Floats) -> Floats:
    """The A-optimal design of one experiment, by pydex's sensitivities at its default settings.

    With one experiment that is the best single candidate, so pydex is spared its branch and bound.
    """

    def simulate(ti_controls: Floats, model_parameters: Floats) -> Floats:  # pydex goes by these names
        return classic.readings(model_parameters, design(ti_controls))

    designer = Designer()
    designer.simulate, designer.model_parameters = simulate, classic.vector
    designer.ti_controls_candidates = candidates
    designer.error_cov = np.eye(len(simulate(candidates[0], classic.vector)))
    designer.initialize()
    slopes = designer.eval_sensitivities()[:, 0]  # [candidate, reading, log parameter]
    return np.asarray(candidates[np.argmin([loss("A", rows.T @ rows) for rows in slopes])])
