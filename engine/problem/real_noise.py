"""[real_noise]: how far a fit may depart from the stated noise, and the user's word on single readings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Bools, Floats
from engine.errors import InputError
from engine.problem.keys import require, under
from engine.problem.observation import DataSet, Series
from engine.problem.schema.noise import RealNoiseSpec
from engine.record.reports import Ruling

_AS_PRINTED = 1e-5  # times and values are shown with six digits


@dataclass(frozen=True, eq=False)
class RealNoise:
    """A `published` problem's noise is its authors' statement, and its results are compared across tools."""

    slips: bool = True
    correlation: bool = True
    rulings: tuple[Ruling, ...] = ()
    published: bool = False


AS_PUBLISHED = RealNoise(correlation=False, published=True)


def build_real_noise(spec: RealNoiseSpec, data: Sequence[DataSet]) -> RealNoise:
    rulings: list[Ruling] = []
    for key, readings in ("keep", spec.keep), ("drop", spec.drop):
        for index, each in enumerate(readings):
            with under(key, index):
                wanted = Ruling(
                    data_set=each.data_set,
                    perturbation=each.perturbation,
                    observable=each.observable,
                    time=each.time,
                    value=each.value,
                    slip=key == "drop",
                )
                ruling = pinned(wanted, data)
                if {**ruling, "slip": not ruling["slip"]} in rulings:
                    raise InputError("this reading is in 'keep' too.")
                rulings.append(ruling)
    return RealNoise(spec.slips, spec.correlation, tuple(rulings))


def pinned(ruling: Ruling, data: Sequence[DataSet]) -> Ruling:
    """With the exact perturbation, time and value of the one reading that it means."""
    by_name = {data_set.name: data_set for data_set in data}
    require(ruling["data_set"], by_name, "the name of a data set")
    measured = by_name[ruling["data_set"]].measured
    require(ruling["observable"], [m.series.observable for m in measured], "an observable of that data set")
    found = set()
    for each in measured:
        series = each.series
        for k in np.flatnonzero(ruled_on(ruling, series, series.times, each.values)):
            if series.noise.kind.is_joint or series.noise.distribution == "exact":
                raise InputError("an exact reading, or one cell of a count, cannot be a slip: correct it.")
            found.add((series.perturbation, float(series.times[k]), float(each.values[k])))
    place = f"{ruling['observable']} at time {ruling['time']:g}"
    if not found:
        raise InputError(f"{ruling['data_set']!r} has no such reading of {place}.")
    if len(found) > 1:
        listed = ", ".join(f"{value:g} ({perturbation})" for perturbation, _, value in sorted(found)[:8])
        raise InputError(f"there are several readings of {place}: {listed}. Give its value or perturbation.")
    perturbation, time, value = found.pop()
    return ruling | {"perturbation": perturbation, "time": time, "value": value}


def ruled_on(ruling: Ruling, series: Series, times: Floats, values: Floats) -> Bools:
    """Which of these readings of the ruling's data set it means."""
    own = ruling["observable"] == series.observable and ruling["perturbation"] in (None, series.perturbation)
    named = own & np.isclose(times, ruling["time"], rtol=_AS_PRINTED, atol=0)
    return named if ruling["value"] is None else named & np.isclose(values, ruling["value"], _AS_PRINTED, 0)
