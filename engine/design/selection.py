"""Tree policies, which pick the next move of a walk, and rules that recommend a move at the end."""

import math
from collections.abc import Callable

import numpy as np

from engine.arrays import Floats

_EPSILON = 0.2


class Statistics:
    """Of the moves tried at one node. `visits` includes walks whose reward is still to come."""

    __slots__ = ("best", "finished", "means", "squares", "totals", "tried", "visits", "walks", "weights")

    def __init__(self) -> None:
        self.walks = self.tried = 0
        self.visits: list[int] = []
        self.finished: list[int] = []
        self.totals: list[float] = []
        self.squares: list[float] = []
        self.best: list[float] = []
        self.means, self.weights = np.zeros(8), np.zeros(8)

    def visit(self, choice: int) -> None:
        while choice >= self.tried:
            self.tried += 1
            self.visits.append(0)
            self.finished.append(0)
            self.totals.append(0.0)
            self.squares.append(0.0)
            self.best.append(-math.inf)
            if self.tried > len(self.means):
                room = np.zeros(3 * len(self.means))
                self.means, self.weights = (
                    np.concatenate([self.means, room]),
                    np.concatenate([self.weights, room]),
                )
        self.walks += 1
        self.visits[choice] += 1
        self.weights[choice] = self.visits[choice] ** -0.5

    def record(self, choice: int, reward: float, square: float) -> None:
        self.finished[choice] += 1
        self.totals[choice] += reward
        self.squares[choice] += square
        self.means[choice] = self.totals[choice] / self.finished[choice]
        if reward > self.best[choice]:
            self.best[choice] = reward


def _uct(node: Statistics, scale: float, rng: np.random.Generator) -> int:
    bonus = scale * math.sqrt(2 * math.log(node.walks))
    return int((node.means + bonus * node.weights)[: node.tried].argmax())


def _ucb_tuned(node: Statistics, scale: float, rng: np.random.Generator) -> int:
    """UCB1-Tuned (Auer et al. 2002): moves whose rewards vary little are explored less."""
    means, spread = node.means[: node.tried], math.log(node.walks) * node.weights[: node.tried] ** 2
    variances = np.maximum(np.divide(node.squares, np.maximum(node.finished, 1)) - means**2, 0)
    return int((means + np.sqrt(spread * (variances + scale**2 * np.sqrt(2 * spread)))).argmax())


def _epsilon_greedy(node: Statistics, scale: float, rng: np.random.Generator) -> int:
    return int(rng.integers(node.tried) if rng.random() < _EPSILON else node.means[: node.tried].argmax())


TREE_POLICIES: dict[str, Callable[[Statistics, float, np.random.Generator], int]] = {
    "uct": _uct,
    "ucb-tuned": _ucb_tuned,
    "epsilon-greedy": _epsilon_greedy,
}

# The move with the highest score is recommended.
RECOMMENDATIONS: dict[str, Callable[[Statistics], Floats]] = {
    "best": lambda node: np.array(node.best),
    "mean": lambda node: node.means[: node.tried],
    "visits": lambda node: np.array(node.visits, float),
}
