"""The user's word on which readings are slips."""

import numpy as np

from engine.fit.posterior import Posterior
from engine.problem.real_noise import ruled_on


def ruled_readings(posterior: Posterior) -> dict[int, bool]:
    """Whether each is a slip, by its position in the observer. A run's rulings overrule the campaign's."""
    ruled: dict[int, bool] = {}
    for stretch, own in posterior.observer.positions.items():
        data_set = posterior.data[stretch.owner]
        for ruling in (*posterior.problem.real_noise.rulings, *data_set.rulings):
            if ruling["data_set"] == data_set.name:
                named = ruled_on(ruling, stretch.series, stretch.times, stretch.values)
                ruled |= dict.fromkeys((own.start + np.flatnonzero(named)).tolist(), ruling["slip"])
    return ruled
