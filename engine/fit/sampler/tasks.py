"""Which chains move together. It depends on the work alone, so any number of workers gives the same draws."""

import math

import numpy as np

from engine.arrays import Ints

STEP_SECONDS = 2e-4  # nominal: the Python around one step of a task, however many chains it has
# A step's solves must take so many times that, in each task. Nearly every machine has a second core, so the
# first cut pays sooner.
_WORK_FOR_TWO, _WORK_FOR_MORE = 2, 4
_TASK_COUNTS = (4, 6, 12, 24, 48, 96)  # they leave no core idle on the usual machines
_LANES, _SOLVES_TO_FILL_LANES = 8, 24  # of the solver. Solves of unequal length take more to keep them busy.


def chains_by_task(chains: int, seconds_each: float, solves_each: int) -> list[Ints]:
    """A step of one chain takes `seconds_each`, for `solves_each` runs of the model."""
    block = min(_LANES, math.ceil(_SOLVES_TO_FILL_LANES / max(solves_each, 1)))
    blocks = [np.arange(first, min(first + block, chains)) for first in range(0, chains, block)]
    work = chains * seconds_each / STEP_SECONDS
    counts = [1, 2] if work >= 2 * _WORK_FOR_TWO else [1]
    counts += [count for count in _TASK_COUNTS if work >= count * _WORK_FOR_MORE]
    tasks = np.array_split(np.arange(len(blocks)), min(counts[-1], len(blocks)))
    return [np.concatenate([blocks[k] for k in task]) for task in tasks]
