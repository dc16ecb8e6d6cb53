"""How the work is cut. It depends on the work alone, so any number of workers gives the same draws."""

import math

import numpy as np

from engine.arrays import Floats, Ints

STEP_SECONDS = 2e-4  # nominal: the Python around one step of a task, however many chains it has
# A step's solves must take so many times that, in each task. Nearly every machine has a second core, so the
# first cut pays sooner.
_WORK_FOR_TWO, _WORK_FOR_MORE = 2, 4
_TASK_COUNTS = (4, 6, 12, 24, 48, 96)  # they leave no core idle on the usual machines
_LANES, _SOLVES_TO_FILL_LANES = 8, 24  # of the solver. Solves of unequal length take more to keep them busy.
_EVALUATING_TASK = 0.03  # seconds


def chains_by_task(chains: int, seconds_each: float, solves_each: int) -> list[Ints]:
    """A step of one chain takes `seconds_each`, for `solves_each` runs of the model."""
    work = chains * seconds_each / STEP_SECONDS
    counts = [1, 2] if work >= 2 * _WORK_FOR_TWO else [1]
    counts += [count for count in _TASK_COUNTS if work >= count * _WORK_FOR_MORE]
    return _cut(chains, counts[-1], solves_each)


def points_by_task(points: Floats, seconds_each: float, solves_each: int) -> list[Floats]:
    """For points that are each solved once."""
    tasks = math.ceil(len(points) * seconds_each / _EVALUATING_TASK)
    return [points[rows] for rows in _cut(len(points), tasks, solves_each)]


def _cut(count: int, tasks: int, solves_each: int) -> list[Ints]:
    """Into at most so many tasks, of whole blocks that fill the solver's lanes."""
    block = min(_LANES, math.ceil(_SOLVES_TO_FILL_LANES / max(solves_each, 1)))
    starts = np.arange(0, count, block)
    cuts = [own[0] for own in np.array_split(starts, min(tasks, len(starts)))]
    return np.split(np.arange(count), cuts[1:])
