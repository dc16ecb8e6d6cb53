"""How far each reading lies from one fit, under the noise as it is stated."""

import numpy as np

from engine.arrays import Floats
from engine.fit.posterior import Posterior
from engine.problem.observation import Measured


def goodness(posterior: Posterior, vector: Floats) -> dict[tuple[str, Measured], Floats]:
    """By data set and series, [4, reading]: the fit's value, the residual, 1 for a slip, and the share of χ².

    A residual is the reading less the fit, in widths of the noise; of a count, it is the deviance residual.
    A censored reading has none, and adds to χ² as it does in `Posterior.evaluate`.
    """
    observer = posterior.allowing({}).observer
    solved = observer.plan.solve(vector[None], posterior.accuracy, retry=True).values
    errors, _, residuals = (each[0] for each in observer.details(solved, "exact"))
    found = [np.zeros((4, sum(len(m.values) for m in data_set.measured))) for data_set in posterior.data]
    for stretch, own in observer.positions.items():
        rows, places = found[stretch.owner], stretch.numbers
        rows[0, places] = solved[0, own] * (stretch.series.noise.individuals or 1)
        rows[1, places] = np.nan if stretch.censored else residuals[own]
        rows[3, places] = errors[own] if stretch.censored else residuals[own] ** 2
    by_name = {data_set.name: rows for data_set, rows in zip(posterior.data, found, strict=True)}
    for slip in posterior.allowances.get("outliers", []):
        by_name[slip["data_set"]][2, slip["reading"]] = 1
    by_series = {}
    for data_set in posterior.data:
        end = 0
        for measured in data_set.measured:
            by_series[data_set.name, measured] = by_name[data_set.name][
                :, end : (end := end + len(measured.values))
            ]
    return by_series
