"""Picks the times of an assay with `choose_times`: one at a time, then by exchange, never all subsets."""

from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.design.cholesky import GROUP, pack
from engine.design.criterion import Aim, Criterion
from engine.design.oracles import Oracles
from engine.design.portfolio import NO_GAIN
from engine.problem.menu import with_times
from engine.problem.problem import Experiment

_MOST_SWEEPS = 6


def best_schedules(
    oracles: Oracles, aim: Aim, base: Floats, excluded: frozenset[str], task: tuple[Experiment, int]
) -> list[Experiment]:
    """So many schedules for the experiment, each the best once those before it are bought."""
    experiment, count = task
    times = np.unique(experiment.series[0].times)
    rows = oracles.rows(experiment.series)
    at_time = [
        [part[:, np.resize(series.times == time, part.shape[1])] for series, part in rows.items()]
        for time in times
    ]
    stacked = (np.concatenate(parts, axis=1) for parts in at_time)
    table = np.array([pack(each.transpose(0, 2, 1) @ each) for each in stacked])
    schedules = []
    for _ in range(count):
        criterion = Criterion(
            *_with_fresh_unknowns(oracles, aim, base), table, [(k,) for k in range(len(times))]
        )
        for chosen in _choices(criterion, experiment.choose_times):
            if (schedule := with_times(experiment, times[chosen])).id not in excluded:
                schedules.append(schedule)
                base = base + pack(oracles.information([part for k in chosen for part in at_time[k]]))
                break
    return list({schedule.id: schedule for schedule in schedules}.values())


def _with_fresh_unknowns(oracles: Oracles, aim: Aim, base: Floats) -> tuple[Aim, Floats]:
    """The times of one result share its per-result unknowns, so those stay coordinates here."""
    size, fresh = oracles.size, oracles.fresh
    matrices = np.zeros((len(oracles.members), size + fresh, size + fresh))
    matrices[:, size:, size:] = oracles.fresh_pull
    widened = pack(matrices)
    widened[:, : base.shape[1]] = base
    rows = aim.predictions.reshape(len(base), aim.predictions.shape[1] // size, size, GROUP)
    rows = np.pad(rows, ((0, 0), (0, 0), (0, fresh), (0, 0)))
    predictions = rows.reshape(len(base), rows.shape[1] * (size + fresh), GROUP)
    return replace(
        aim, target_weights=np.pad(aim.target_weights, (0, fresh)), predictions=predictions
    ), widened


def _choices(criterion: Criterion, count: int) -> list[list[int]]:
    """The best times found, and then the next best that differ from them in one."""

    def additions(kept: list[int]) -> Floats:
        rewards = criterion.after(kept).rewards(criterion.parts)
        rewards[kept] = -np.inf
        return rewards

    chosen: list[int] = []
    while len(chosen) < count:
        chosen.append(int(additions(chosen).argmax()))
    for _ in range(_MOST_SWEEPS):
        before, swaps = list(chosen), []
        for slot in range(count):
            kept = chosen[:slot] + chosen[slot + 1 :]
            rewards = additions(kept)
            if rewards.max() > rewards[chosen[slot]] + NO_GAIN:
                chosen[slot] = int(rewards.argmax())
            swaps += [(reward, [*kept, k]) for k, reward in enumerate(rewards.tolist()) if reward > -np.inf]
        if chosen == before:
            break
    return [chosen, *(times for _, times in sorted(swaps, reverse=True))]
