"""How the design hands its work to the workers."""

from collections.abc import Callable, Sequence
from typing import Any

from engine.workers.executor import Answer, Executor


def share_out(
    executor: Executor, function: Callable[..., Answer], shared: tuple[Any, ...], tasks: Sequence[Any]
) -> list[Answer]:
    """As `executor.map`. But a lone task is done here, sooner than its tables could be sent."""
    if len(tasks) > 1:
        return executor.map(function, shared, tasks)
    return [function(*shared, task) for task in tasks]
