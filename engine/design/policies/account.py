"""The tree in the operator's terms: experiments by name, results as high or low, errors as shares."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats
from engine.design.candidates.plan import ranked
from engine.design.candidates.screening import Candidates
from engine.design.criteria.aim import PARAM, PRED, shares
from engine.design.policies.game import Position
from engine.design.policies.selection import RECOMMENDATIONS
from engine.design.policies.tree import DecisionNode, Tree
from engine.record.reports import Branch, FollowUp, Outcome, ResultRange, TreeReport

Node = DecisionNode[Position]
_SHOWN = (8, 2, 1)  # moves at each depth


class TreeAccount:
    def __init__(self, candidates: Candidates, rule: str) -> None:
        self._candidates, self._scores = candidates, RECOMMENDATIONS[rule]
        self._now = candidates.space.criterion.losses_now.mean(axis=2)[:, 0]

    def tree(self, tree: Tree[Position], planned: int, recommended: int | None = None) -> TreeReport:
        leaders = self._branches(tree.root, _SHOWN, [] if recommended is None else [recommended])
        return TreeReport(
            walks=tree.root.walks, planned_walks=planned, nodes=tree.nodes, depth=tree.depth, leaders=leaders
        )

    def _branches(self, node: Node, shown: Sequence[int], first: Sequence[int] = ()) -> list[Branch]:
        """`shown` has the number of moves at each depth. Only the leading move is followed that far."""
        left = shares(node.losses.mean(axis=2), self._now[:, None])
        budget = self._candidates.space.budget(node.states[0].path[:-1])
        return [
            Branch(
                experiment=self._candidates.experiments[node.moves[choice]].id,
                price=budget.price(node.moves[choice]),
                visits=int(node.visits[choice]),
                left_param=_rounded(left[PARAM, choice]),
                left_pred=_rounded(left[PRED, choice]) if self._now[PRED] else None,
                outcomes=self._outcomes(node, choice, shown[2:] if place else shown[1:]),
            )
            for place, choice in enumerate(
                list(dict.fromkeys([*first, *ranked(self._scores(node))]))[: shown[0]]
            )
        ]

    def _outcomes(self, node: Node, choice: int, shown: Sequence[int]) -> list[Outcome]:
        branches = self._low_to_high(node, choice) if shown else []
        ranges = self._ranges(node, choice, [[branch] for branch in branches])
        return [
            Outcome(**own, next=self._branches(b, shown)) for own, b in zip(ranges, branches, strict=True)
        ]

    def follow_ups(self, node: Node, choice: int, next_moves: Sequence[int]) -> list[FollowUp]:
        """Each branch has one of the `next_moves`. Results that lead to one purchase are told as one."""
        leading_to: dict[int, list[Node]] = defaultdict(list)
        for branch, move in zip(node.branches[choice], next_moves, strict=True):
            leading_to[move].append(branch)
        moves = sorted(leading_to, key=lambda move: self._leads(node, choice, leading_to[move]).mean())
        ranges = self._ranges(node, choice, [leading_to[move] for move in moves])
        names = [self._candidates.experiments[move].id for move in moves]
        return [FollowUp(**own, experiment=name) for own, name in zip(ranges, names, strict=True)]

    def _leads(self, node: Node, choice: int, branches: Sequence[Node]) -> Floats:
        lead = self._candidates.simulated.results[node.moves[choice]].lead
        return lead[np.concatenate([branch.scenarios for branch in branches])]

    def _low_to_high(self, node: Node, choice: int) -> list[Node]:
        return sorted(node.branches.get(choice, ()), key=lambda b: self._leads(node, choice, [b]).mean())

    def _ranges(self, node: Node, choice: int, runs: Sequence[Sequence[Node]]) -> list[ResultRange]:
        results, ranges = self._candidates.simulated.results[node.moves[choice]], []
        levels = ["any"] if len(runs) == 1 else ["low", *["middle"] * (len(runs) - 2), "high"]
        for level, run in zip(levels, runs, strict=False):
            values = np.sort(self._leads(node, choice, run))
            low, high = (_rounded(values[k]) for k in (len(values) // 20, -1 - len(values) // 20))
            chance = _rounded(len(values) / len(node.scenarios))
            ranges.append(
                ResultRange(level=level, reading=results.lead_name, low=low, high=high, chance=chance)
            )
        return ranges


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
