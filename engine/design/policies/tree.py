"""Monte-Carlo tree search (the paper's Algorithm 2) with chance nodes. It knows nothing of ODEs.

A fixed set of scenarios flows down the tree, as in DESPOT (Somani et al. 2013). A *decision* holds those that
gave like results so far, and picks one move for them all. After each move a *chance* node sorts them by its
result. A walk draws a scenario as the truth, and follows the moves that the tree policy picks and the
results that this truth gives, until it leaves the tree. That is where the tree grows.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from engine.arrays import Floats, Ints
from engine.design.policies.selection import TREE_POLICIES, Statistics
from engine.design.tasks import share_out
from engine.workers.executor import Executor, checkpoint

State = TypeVar("State")
# Nodes that grow in parallel cannot see each other's values. So they are a few, or a small part of the tree.
_FEWEST_AT_ONCE, _GROWTH = 16, 6
_WIDENING = 0.7  # below the root, a decision tries this times √walks of its moves


@dataclass(frozen=True, eq=False)
class Expansion(Generic[State]):
    """`groups` have the places, among the scenarios, of those with like results. Each of the next `moves`
    leads to one of `states`, and as things stand ends in `losses` [kind of loss, move, scenario]."""

    groups: list[Ints]
    moves: list[int]
    states: list[State]
    losses: Floats


class Rules(Protocol[State]):
    start: State
    scale: float  # a typical difference between values

    def value(self, losses: Floats) -> Floats:
        """Of mean losses, whose first axis is their kind."""

    def moves(self, state: State) -> list[int]: ...

    def expand(self, state: State, scenarios: Ints) -> Expansion[State]: ...


class DecisionNode(Statistics, Generic[State]):
    """Its choices are the moves, in the order of their first values. `places` are its scenarios' among
    those of the decision above. A choice that has been expanded has `branches`."""

    def __init__(self, rules: Rules[State], expansion: Expansion[State], above: Ints, places: Ints) -> None:
        self.places, self.scenarios = places, above[places]
        self.truths = frozenset(self.scenarios.tolist())
        losses = expansion.losses[:, :, places]
        order = np.argsort(-rules.value(losses.mean(axis=2)), kind="stable")
        self.moves, self.states = [expansion.moves[k] for k in order], [expansion.states[k] for k in order]
        self.losses = losses[:, order]
        self.branches: dict[int, list[DecisionNode[State]]] = {}
        super().__init__(len(order))
        self._revalue(rules)
        # By choice: the best way known to go on without looking at any result, and its value.
        self.blind_states, self.blind_values = list(self.states), self.values.copy()

    def _revalue(self, rules: Rules[State]) -> None:
        count, totals = len(self.scenarios), self.losses.sum(axis=2)
        self.values = rules.value(totals / count)
        # [choice, scenario]: the value to all the other scenarios.
        self.jackknife = rules.value((totals[..., None] - self.losses) / max(count - 1, 1))
        self.variances = self.jackknife.var(axis=1) * count**2

    def standard_errors(self, choice: int) -> Floats:
        """Of each value's difference from this choice's. Shared truths and noise make them small."""
        return (self.jackknife - self.jackknife[choice]).std(axis=1) * math.sqrt(len(self.scenarios) - 1)

    def expected_losses(self) -> Floats:
        """[kind of loss, scenario] under the best choice. That flatters, as it was picked for these very
        scenarios. Picking for each from the others alone errs as much the other way, so take the mean."""
        left_out = self.losses[:, self.jackknife.argmax(axis=0), np.arange(len(self.scenarios))]
        return (self.losses[:, self.values.argmax()] + left_out) / 2

    def back_up(self, rules: Rules[State], choices: Iterable[int]) -> None:
        for choice in choices:
            for branch in self.branches[choice]:
                self.losses[:, choice, branch.places] = branch.expected_losses()
            if len(self.branches[choice]) == 1:  # as within a batch: what is gained below, no result gave
                [only] = self.branches[choice]
                best = int(only.blind_values.argmax())
                self.blind_states[choice] = only.blind_states[best]
                self.blind_values[choice] = only.blind_values[best]
        self._revalue(rules)


Trail = list[tuple[DecisionNode[State], int]]


class Tree(Generic[State]):
    """A value only grows as a move is explored, so the `baseline` move gets as many walks as any other."""

    def __init__(self, rules: Rules[State], scenarios: int, policy: str, baseline: int | None = None) -> None:
        self._rules, self._select = rules, TREE_POLICIES[policy]
        everyone = np.arange(scenarios)
        self.root = DecisionNode(rules, rules.expand(rules.start, everyone), everyone, everyone)
        self._baseline = self.root.moves.index(baseline) if baseline in self.root.moves else None
        self.nodes, self.depth, self._expanded = 1 + len(self.root.moves), 1, 0

    def grow(self, most_walks: int, rng: np.random.Generator, executor: Executor) -> None:
        """Walks until enough nodes wait to be expanded, and expands them in parallel."""
        checkpoint()  # a tree that is fully grown hands out no tasks, which would heed a pause
        waiting: list[Trail[State]] = []
        at_once = max(_FEWEST_AT_ONCE, self._expanded // _GROWTH)
        for _ in range(min(most_walks, 2 * _FEWEST_AT_ONCE + self.root.walks // _GROWTH)):
            trail = self._walk(int(rng.integers(len(self.root.scenarios))), rng)
            node, choice = trail[-1]
            if choice not in node.branches and (len(trail) == 1 or node.visits[choice] > 1):
                node.branches[choice] = []
                if self._rules.moves(node.states[choice]):
                    waiting.append(trail)
            # Every first move is tried whatever the others are worth, so they all go at once.
            if len(waiting) >= at_once and self.root.tried == len(self.root.moves):
                break
        tasks = [(node.states[choice], node.scenarios) for *_, (node, choice) in waiting]
        for trail, (branches, blind) in zip(
            waiting, share_out(executor, _branches, (self._rules,), tasks), strict=True
        ):
            node, choice = trail[-1]
            node.branches[choice], node.blind_states[choice], node.blind_values[choice] = branches, *blind
            self.nodes += sum(1 + len(branch.moves) for branch in branches)
            self.depth = max(self.depth, len(trail) + 1)
        self._expanded += len(waiting)
        self._back_up(waiting)

    def _walk(self, truth: int, rng: np.random.Generator) -> Trail[State]:
        trail: Trail[State] = []
        node: DecisionNode[State] | None = self.root
        while node:
            choice = self._choose(node, rng)
            node.visit(choice)
            trail.append((node, choice))
            node = next((b for b in node.branches.get(choice, ()) if truth in b.truths), None)
        return trail

    def _choose(self, node: DecisionNode[State], rng: np.random.Generator) -> int:
        # At the root every move is tried: a pilot looks worst until its results are played out.
        is_root = node is self.root
        if node.tried < len(node.moves) and (
            is_root or node.tried <= _WIDENING * math.sqrt(node.walks) - 1 or not node.tried
        ):
            return node.tried
        choice = self._select(node, self._rules.scale, rng)
        if is_root and self._baseline is not None and node.visits[self._baseline] < node.visits[choice]:
            return self._baseline
        return choice

    def _back_up(self, trails: Sequence[Trail[State]]) -> None:
        """Each node once, the deepest first."""
        for depth in reversed(range(max(map(len, trails), default=0))):
            changed: dict[DecisionNode[State], set[int]] = defaultdict(set)
            for node, choice in (trail[depth] for trail in trails if depth < len(trail)):
                changed[node].add(choice)
            for node, choices in changed.items():
                node.back_up(self._rules, choices)


def _branches(
    rules: Rules[State], task: tuple[State, Ints]
) -> tuple[list[DecisionNode[State]], tuple[State, float]]:
    """The decisions that follow a move, one for each group of like results. And the state and value after
    the one next move that suits all results best."""
    state, scenarios = task
    expansion = rules.expand(state, scenarios)
    values = rules.value(expansion.losses.mean(axis=2))
    blind = expansion.states[values.argmax()], values.max()
    return [DecisionNode(rules, expansion, scenarios, group) for group in expansion.groups], blind
