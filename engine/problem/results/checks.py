"""Whether a result's numbers can be what its assay measures."""

from collections import Counter, defaultdict

import numpy as np

from engine.arrays import Bools
from engine.errors import InputError
from engine.problem.binding import distinct_series
from engine.problem.observation import Series
from engine.problem.readings import Readings
from engine.problem.results.entries import Entries
from engine.problem.results.task import BLANK, Task, counted, listed

_WIDER = 2  # replicates that scatter this many times more than the stated noise are worth a word


def checked(task: Task, entries: Entries) -> tuple[Readings, int, int]:
    """The readings, how many are missing, and how many are at or under the noise's floor."""
    readings = entries.readings
    is_sample, is_read = readings.perturbation != BLANK, ~np.isnan(readings.value)
    of_lane = {lane: readings.perturbation == lane for lane in task.lanes}
    of_name = {name: readings.observable == name for name in task.ordered}
    unread, floored = [], 0
    for series in distinct_series(task.experiment):
        own = of_lane[series.perturbation] & of_name[series.observable] & is_read
        if not own.any():
            unread.append(f"{series.observable} ({series.perturbation or 'direct'})")
            continue
        _check_times(task, entries, series, own)
        _check_values(task, entries, series, own)
        _note_scatter(task, entries, series, own)
        if series.noise.floor is not None:
            floored += int((own & (readings.censored == 0) & (readings.value <= series.noise.floor)).sum())
    kept = is_sample & is_read
    if not kept.any():
        raise InputError(
            f"{entries.name}: there are no readings: its {counted(entries.rows, 'row')} have no values."
        )
    if task.experiment.subjects > 1 and (readings.subject[kept] == "").any():
        cause = f"'{task.experiment.id}' is of {task.experiment.subjects:,} subjects"
        raise InputError(f"{entries.name}: {cause}, so each reading needs its own, in a column 'subject'.")
    _note_means(task, entries, kept)
    if len(task.times) and (other := len(np.setdiff1d(readings.time[kept], task.times))):
        task.notes.append(
            f"Readings at times that were not ordered ({other:,} of the times) are used as they are."
        )
    missing = int((is_sample & ~is_read).sum())
    if task.experiment.series[0].noise.distribution == "count":
        return _complete_counts(task, entries), missing, floored
    if unread and not task.any_observable:
        task.notes.append(f"There are no readings of {listed(unread)}.")
    return readings.select(kept), missing, floored


def _check_times(task: Task, entries: Entries, series: Series, own: Bools) -> None:
    times, start = entries.readings.time, series.protocol.start
    steady = (times == np.inf) & (task.any_observable or np.inf in task.times)
    entries.refuse(own & ~np.isfinite(times) & ~steady, "a reading needs a time", of_time=True)
    entries.refuse(own & (times < start), f"the experiment starts at time {start:g}", of_time=True)


def _check_values(task: Task, entries: Entries, series: Series, own: Bools) -> None:
    noise, values, name = series.noise, entries.readings.value, series.observable
    entries.refuse(own & np.isinf(values), "a reading must be finite")
    if noise.distribution in ("count", "exact"):
        entries.refuse(own & (entries.readings.censored != 0), "this assay gives exact numbers, not limits")
    if noise.kind.is_count:
        entries.refuse(own & entries.is_mean, "this assay gives counts, so each is needed and not their mean")
        entries.refuse(own & ((values < 0) | (values != np.round(values))), "a count is a whole number")
        if noise.distribution == "binomial":
            entries.refuse(
                own & (values > noise.individuals), f"there are only {counted(noise.individuals, 'trial')}"
            )
    elif noise.distribution == "exact":
        entries.refuse(own & (values != values[own][0]), f"{name} is measured exactly, so it has one value")
        if any(unknown.name == name and unknown.log for unknown in task.problem.unknowns):
            entries.refuse(own & (values <= 0), f"{name} must be positive")
    elif noise.scale != "linear" and not (noise.floor or 0) > 0:
        cause = (
            "with log-normal noise a reading must be positive (write <x for one under a detection limit "
            "x, or give the noise a floor)"
        )
        entries.refuse(own & (values <= 0), cause)


def _note_means(task: Task, entries: Entries, kept: Bools) -> None:
    sizes = np.unique(entries.readings.mean_of[kept & entries.is_mean]).tolist()
    if several := [size for size in sizes if size > 1]:
        task.notes.append(
            f"A mean of n readings (n = {listed(several)}) is weighed with the assay's noise over √n."
        )
    if 1 in sizes:
        task.notes.append(
            "A mean with no n is weighed as one reading: a column n would give it its full weight."
        )
    if sizes:
        task.notes.append("The file's SDs and errors do not set the noise: the campaign does.")


def _note_scatter(task: Task, entries: Entries, series: Series, own: Bools) -> None:
    noise, own = series.noise, own & np.isfinite(entries.spread) & (entries.readings.value != 0)
    if (
        not (own.any() and noise.absolute.is_number and noise.relative.is_number)
        or noise.distribution != "normal"
    ):
        return
    values = entries.readings.value[own]
    if noise.scale == "linear":
        stated = np.hypot(noise.absolute.value, noise.relative.value * values)
    else:
        stated = noise.absolute.value * abs(values) * (np.log(10) if noise.scale == "log10" else 1)
    if (ratio := np.median(entries.spread[own] / stated)) > _WIDER:
        task.notes.append(
            f"The SDs of {series.observable} are {ratio:.2g} times its stated noise, "
            "so the fit will be too sure. Raise the noise."
        )


def _complete_counts(task: Task, entries: Entries) -> Readings:
    """Every count must add up. Where it lacks one cell, that is the remainder.

    At one time and under the same conditions, the k-th entries of all the observables make up one count.
    """
    readings, individuals = entries.readings, task.experiment.series[0].noise.individuals
    settings = (column.astype(str).tolist() for column in readings.conditions.values())
    keys = zip(readings.perturbation.tolist(), readings.time.tolist(), *settings, strict=True)
    counts: dict[tuple[object, int], dict[str, int]] = defaultdict(dict)
    seen: Counter[object] = Counter()
    for entry, (key, name) in enumerate(zip(keys, readings.observable.tolist(), strict=True)):
        seen[key, name] += 1
        if not np.isnan(readings.value[entry]) and key[0] != BLANK:
            counts[key, seen[key, name]][name] = entry
    like, names, values, derived = [], [], [], set()
    for given in counts.values():
        first, total = min(given.values()), readings.value[list(given.values())].sum()
        lacking, remainder = [name for name in task.ordered if name not in given], individuals - total
        at = f"the count at time {readings.time[first]:g}"
        if len(lacking) > 1:
            raise entries.refusal(
                f"{at} lacks {', '.join(lacking)}, and only one cell may be left out", first, False
            )
        if remainder < 0 or (remainder and not lacking):
            raise entries.refusal(
                f"{at} adds up to {total:.0f} and must be of {individuals} individuals", first, False
            )
        derived.update(lacking)
        like += [first] * len(task.ordered)
        names += task.ordered
        values += [readings.value[given[name]] if name in given else remainder for name in task.ordered]
    if derived:
        task.notes.append(f"Derived as the remainder of the count: {', '.join(sorted(derived))}.")
    arrays = readings.select(np.array(like)).to_arrays()
    return Readings.from_arrays(arrays | {"observable": names, "value": values})
