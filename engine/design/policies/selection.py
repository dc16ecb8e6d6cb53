"""Tree policies, which pick the next move of a walk, and rules that recommend a move at the end."""

import math
from collections.abc import Callable

import numpy as np

from engine.arrays import Floats

_EPSILON = 0.2


class Statistics:
    """Of the choices at one node, of which the first few have been `tried`.

    `values` are those of the best way found to go on, and `variances` their spread between scenarios.
    """

    def __init__(self, choices: int) -> None:
        self.walks = self.tried = 0
        self.visits, self.totals, self.values, self.variances = np.zeros((4, choices))

    def visit(self, choice: int) -> None:
        self.walks, self.tried = self.walks + 1, max(self.tried, choice + 1)
        self.visits[choice] += 1
        self.totals[choice] += self.values[choice]


def _uct(node: Statistics, scale: float, rng: np.random.Generator) -> int:
    """Kocsis and Szepesvári 2006."""
    bonus = scale * np.sqrt(2 * math.log(node.walks) / node.visits[: node.tried])
    return int((node.values[: node.tried] + bonus).argmax())


def _ucb_tuned(node: Statistics, scale: float, rng: np.random.Generator) -> int:
    """UCB1-Tuned (Auer et al. 2002): moves whose values vary little are explored less."""
    spread = math.log(node.walks) / node.visits[: node.tried]
    variances = np.minimum(node.variances[: node.tried] + scale**2 * np.sqrt(2 * spread), 2 * scale**2)
    return int((node.values[: node.tried] + np.sqrt(spread * variances)).argmax())


def _epsilon_greedy(node: Statistics, scale: float, rng: np.random.Generator) -> int:
    return int(rng.integers(node.tried) if rng.random() < _EPSILON else node.values[: node.tried].argmax())


TREE_POLICIES: dict[str, Callable[[Statistics, float, np.random.Generator], int]] = {
    "uct": _uct,
    "ucb-tuned": _ucb_tuned,
    "epsilon-greedy": _epsilon_greedy,
}


def _mean_over_walks(node: Statistics) -> Floats:
    return np.divide(node.totals, node.visits, out=node.values.copy(), where=node.visits > 0)


# The move with the highest score is recommended.
RECOMMENDATIONS: dict[str, Callable[[Statistics], Floats]] = {
    "best": lambda node: node.values,
    "mean": _mean_over_walks,
    "visits": lambda node: node.visits,
}
