"""One tree for each worker. After every few hundred walks each hears of the others' walks."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.design.game import Game
from engine.design.portfolio import Portfolio, Shop
from engine.design.selection import RECOMMENDATIONS
from engine.design.tree import Node, Path, Tree, Walks
from engine.record.reports import Branch, TreeReport
from engine.workers.executor import Executor

_SHOWN = (8, 4, 3)  # branches at each depth of a report
_trees: weakref.WeakKeyDictionary["Forest", dict[int, Tree]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Forest:
    """All but the shop, which is large, and which the workers have already."""

    plan: Portfolio
    horizon: int
    step_budget: float
    tree_policy: str
    recommend: str
    names: Sequence[str]
    prices: Sequence[float]
    seed: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Outcome:
    """`line` follows the recommendation rule down the tree. `ranking` is the root's moves by that rule."""

    report: TreeReport
    line: list[int]
    ranking: list[int]
    best_path: Path


@dataclass(frozen=True, eq=False)
class Turn:
    """A pure task: the tree is rebuilt from `history` by any worker that does not have it already."""

    name: tuple[int, int]
    walks: int
    history: list[Walks]


def grow(
    shop: Shop,
    forest: Forest,
    executor: Executor,
    walks_per_turn: int,
    planned: Callable[[], int | None],
    report: Callable[[TreeReport], None],
) -> Outcome | None:
    """Walks until `planned()` are done. Gives up, with None, as soon as that is None."""
    history: list[Walks] = []
    by_worker, epoch = [0] * executor.workers, 0
    while (total := planned()) is not None:
        left = max(total - sum(by_worker), 0 if history else 1)
        share = min(left, walks_per_turn * executor.workers)
        counts = [len(part) for part in np.array_split(np.arange(share), executor.workers if left else 1)]
        answers = executor.map(
            take_turn, (shop, forest), [Turn((epoch, k), n, history) for k, n in enumerate(counts)]
        )
        history, epoch = [*history, *(walks for walks, _ in answers)], epoch + 1
        for worker, count in enumerate(counts):
            by_worker[worker] += count
        outcome = answers[0][1]
        assert outcome is not None
        outcome.report.update(
            {"walks": sum(by_worker), "planned_walks": total, "walks_by_worker": [*by_worker]}
        )
        report(outcome.report)
        if not left:
            return outcome
    return None


def take_turn(shop: Shop, forest: Forest, turn: Turn) -> tuple[Walks, Outcome | None]:
    own, worker = _trees.setdefault(forest, {}), turn.name[1]
    # Taken out while in use, so that a turn which is cut short leaves no half-grown tree behind.
    tree = own.pop(worker, None)
    if tree is None or not tree.heard <= {walks.name for walks in turn.history}:
        tree = Tree(Game(shop, forest.plan, forest.horizon, forest.step_budget), forest.tree_policy)
    for walks in turn.history:
        if walks.name not in tree.heard:
            tree.hear(walks)
    walks = tree.walk(turn.name, turn.walks, np.random.default_rng([*forest.seed, *turn.name]))
    outcome = _outcome(forest, tree) if worker == 0 else None
    own[worker] = tree
    return walks, outcome


def _outcome(forest: Forest, tree: Tree) -> Outcome:
    report = TreeReport(
        walks=0,
        planned_walks=0,
        nodes=len(tree.nodes),
        depth=max(map(len, tree.nodes)),
        walks_by_worker=[],
        leaders=_branches(forest, tree, tree.root, 0),
    )
    ranking = [tree.root.moves[choice] for choice in _ranked(tree.root, forest.recommend)]
    return Outcome(report, _line(tree, forest.recommend), ranking, tuple(sorted(_line(tree, "best"))))


def _ranked(node: Node, rule: str) -> list[int]:
    return np.argsort(-RECOMMENDATIONS[rule](node), kind="stable").tolist()


def _line(tree: Tree, rule: str) -> list[int]:
    node: Node | Path = tree.root
    line = []
    while isinstance(node, Node):
        choice = _ranked(node, rule)[0]
        line.append(node.moves[choice])
        node = tree.child(node, choice)
    return line


def _branches(forest: Forest, tree: Tree, node: Node | Path, depth: int) -> list[Branch]:
    if not isinstance(node, Node) or depth == len(_SHOWN):
        return []
    return [
        Branch(
            experiment=forest.names[node.moves[choice]],
            price=forest.prices[node.moves[choice]],
            visits=node.visits[choice],
            mean_reward=round(float(node.means[choice]), 5),
            best_reward=round(node.best[choice], 5),
            children=_branches(forest, tree, tree.child(node, choice), depth + 1),
        )
        for choice in _ranked(node, forest.recommend)[: _SHOWN[depth]]
    ]
