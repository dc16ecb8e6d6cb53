"""Picks the times of an assay with `choose_times`: one at a time, then by exchange, never all subsets."""

from collections.abc import Callable

import numpy as np

from engine.arrays import Floats
from engine.design.candidates.plan import NO_GAIN
from engine.design.criteria.linearisation import Linearisation, marginalise
from engine.problem.menu import with_times
from engine.problem.problem import Experiment

_MOST_SWEEPS = 6


def best_schedules(
    linear: Linearisation, excluded: frozenset[str], task: tuple[Experiment, int]
) -> list[Experiment]:
    """So many schedules for the experiment, each the best once those before it are bought."""
    experiment, count = task
    times, rows = np.unique(experiment.series[0].times), linear.rows(experiment.series)
    at_time = (
        np.concatenate(
            [part[:, np.resize(s.times == time, part.shape[1])] for s, part in rows.items()], axis=1
        )
        for time in times
    )
    table = np.array([each.transpose(0, 2, 1) @ each for each in at_time])

    def additions(kept: list[int]) -> Floats:
        matrices = table + table[kept].sum(axis=0)
        matrices[..., linear.size :, linear.size :] += linear.fresh_precision
        rewards = linear.rewards(
            marginalise(matrices.reshape(-1, *table.shape[2:]), linear.size).reshape(
                len(table), -1, linear.size, linear.size
            )
        )
        rewards[kept] = -np.inf
        return rewards

    schedules = []
    for _ in range(count):
        for chosen in _choices(additions, experiment.choose_times):
            if (schedule := with_times(experiment, times[chosen])).id not in excluded:
                schedules.append(schedule)
                linear = linear.after([schedule.series])
                break
    return list({schedule.id: schedule for schedule in schedules}.values())


def _choices(additions: Callable[[list[int]], Floats], count: int) -> list[list[int]]:
    """The best times found, and then the next best that differ from them in one."""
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
