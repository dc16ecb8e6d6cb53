"""Monte-Carlo tree search (the paper's Algorithm 2) for a one-player game where order does not matter."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from engine.design.selection import TREE_POLICIES, Statistics

Path = tuple[int, ...]  # sorted, so that paths with the same moves share a node
_WALKS_AT_ONCE = 32
_WIDENING = 1.5
_GRAIN = 2.0**-24


class Rules(Protocol):
    horizon: int
    scale: float  # a typical difference between rewards

    def moves(self, path: Path) -> list[int]: ...

    def rewards(self, paths: Sequence[Path]) -> list[float]: ...


@dataclass(frozen=True)
class Walks:
    """The message by which trees keep in step: the walks' choices one after another, and their rewards."""

    name: tuple[int, int]
    choices: array[int]
    rewards: array[float]


class Node(Statistics):
    __slots__ = ("children", "moves", "path")

    def __init__(self, path: Path, moves: list[int]) -> None:
        super().__init__()
        self.path, self.moves = path, moves
        self.children: dict[int, Node | Path] = {}


class Tree:
    """Rewards are rounded to a grain, so sums are exact whatever the order of the messages."""

    def __init__(self, rules: Rules, policy: str) -> None:
        self._rules, self._select = rules, TREE_POLICIES[policy]
        self.root = Node((), rules.moves(()))
        self.nodes: dict[Path, Node | Path] = {(): self.root}
        self.leaves: dict[Path, float] = {}
        self.heard: set[tuple[int, int]] = set()

    def walk(self, name: tuple[int, int], count: int, rng: np.random.Generator) -> Walks:
        walks = Walks(name, array("H"), array("d"))
        while len(walks.rewards) < count:
            # Few at once while the tree is small, as they cannot see each other's rewards.
            batch = min(_WALKS_AT_ONCE, count - len(walks.rewards), 1 + self.root.walks // 8)
            descents = [self._descend(rng) for _ in range(batch)]
            new = list({leaf: None for _, leaf in descents if leaf not in self.leaves})
            rewards = self._rules.rewards(new) if new else []
            self.leaves.update(zip(new, map(_rounded, rewards), strict=True))
            for trail, leaf in descents:
                reward = self.leaves[leaf]
                square = _rounded(reward * reward)
                for node, choice in trail:
                    node.record(choice, reward, square)
                walks.choices.extend([choice for _, choice in trail])
                walks.rewards.append(reward)
        self.heard.add(name)
        return walks

    def hear(self, walks: Walks) -> None:
        choices = iter(walks.choices)
        for reward in walks.rewards:
            node: Node | Path = self.root
            square = _rounded(reward * reward)
            while isinstance(node, Node):
                choice = next(choices)
                node.visit(choice)
                node.record(choice, reward, square)
                node = self.child(node, choice)
            self.leaves[node] = reward
        self.heard.add(walks.name)

    def child(self, node: Node, choice: int) -> Node | Path:
        """A leaf is only its path."""
        child = node.children.get(choice)
        if child is None:
            path = tuple(sorted((*node.path, node.moves[choice])))
            if path not in self.nodes:
                moves = self._rules.moves(path)
                self.nodes[path] = Node(path, moves) if moves else path
            child = node.children[choice] = self.nodes[path]
        return child

    def _descend(self, rng: np.random.Generator) -> tuple[list[tuple[Node, int]], Path]:
        node: Node | Path = self.root
        trail = []
        while isinstance(node, Node):
            # Progressive widening: with a thousand moves, trying each first would never get deep. At the last
            # step a second visit could only find the same reward again.
            last = len(node.path) + 1 == self._rules.horizon
            widens = node.tried < len(node.moves) and (
                last or node.tried <= _WIDENING * math.sqrt(node.walks)
            )
            choice = node.tried if widens else self._select(node, self._rules.scale, rng)
            node.visit(choice)
            trail.append((node, choice))
            node = self.child(node, choice)
        return trail, node


def _rounded(value: float) -> float:
    return round(value / _GRAIN) * _GRAIN
