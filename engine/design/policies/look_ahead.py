"""The default policy: the closed-loop tree search, from its settings to its recommendation."""

import time
from dataclasses import replace

import numpy as np

from engine.design import effort
from engine.design.candidates.plan import fill, in_buying_order, ranked
from engine.design.candidates.screening import Candidates
from engine.design.policies.account import TreeAccount
from engine.design.policies.game import Game, Position
from engine.design.policies.policy import Choice, Question
from engine.design.policies.selection import RECOMMENDATIONS
from engine.design.policies.tree import DecisionNode, Tree
from engine.record.reports import Progress

_WALKS_AT_ONCE = 1_000  # between looks at the settings
_REPORT_SECONDS = 0.25  # only the screen depends on this
_EXPLAINED = 6  # first moves whose follow-ups are worked out
# With three purchases or more to go, the tree sees only part of what results can change. A move that
# has gained from being played out is taken to have about this share of that still to gain.
_UNSEEN = 0.4
_NEGLIGIBLE = 1e-3  # of the reward, or of the error left: no reason to put off the most telling purchase


def look_ahead(question: Question) -> Choice | None:
    """A new number of walks applies to the tree as it stands. A new horizon or step budget gives None."""
    candidates, first, work = question.candidates, question.settings(), question.work
    space, rng = candidates.space, np.random.default_rng(list(question.seed))
    game = Game(candidates, first.horizon, question.step_budget, question.count)
    if not game.moves(game.start):
        return Choice([], [])
    greedy = int(game.worth_now.argmax()) if first.recommend == "best" else None
    tree = Tree(game, space.criterion.scenario_count, first.tree_policy, greedy)
    account = TreeAccount(candidates, first.recommend)
    usual = effort.default_walks(len(space.criterion.quantities.names), len(space.offers))
    reported = time.monotonic()
    while True:
        now = question.settings()
        if (now.horizon, now.step_budget) != (first.horizon, first.step_budget):
            return None
        planned = now.walks or usual
        if tree.root.walks >= planned:
            break
        tree.grow(min(planned - tree.root.walks, _WALKS_AT_ONCE), rng, work.executor)
        if time.monotonic() - reported > _REPORT_SECONDS:
            report, reported = account.tree(tree, planned), time.monotonic()
            work.report(Progress(phase="searching", fraction=tree.root.walks / planned, tree=report))

    def recommended(node: DecisionNode[Position]) -> int:
        return _recommended(candidates, node, first.recommend)

    root, best = tree.root, recommended(tree.root)
    ranking = list(dict.fromkeys([best, *ranked(RECOMMENDATIONS[first.recommend](root))]))
    explained = ranking[:_EXPLAINED] if question.count == 1 else []
    follow_ups = {root.moves[choice]: account.follow_ups(root, choice, recommended) for choice in explained}

    node, choice = root, best
    while len(node.states[choice].path) < question.count and node.branches.get(choice):
        [node] = node.branches[choice]
        choice = recommended(node)
    path, rest = node.states[choice].path, node.states[choice].rest
    rest_in_order = in_buying_order(space, path, rest, min(question.count, _EXPLAINED) + first.horizon)
    plan = fill(replace(space, criterion=candidates.simulated.matched), [*path, *rest_in_order])
    return Choice(plan, [root.moves[k] for k in ranking], follow_ups, account.tree(tree, planned, best))


def _recommended(candidates: Candidates, node: DecisionNode[Position], rule: str) -> int:
    """Under "best", of the moves within one standard error of the best, that which gains most per credit now.

    After a result few moves have been played out, so those that the best would buy later count as tied too.
    """
    scores = RECOMMENDATIONS[rule](node)
    best = int(scores.argmax())
    space, path = candidates.space, node.states[best].path[:-1]
    slack = node.standard_errors(best) + _NEGLIGIBLE * min(abs(scores[best]), 1)
    if len(node.states[best].rest) > 1:
        slack += _UNSEEN * np.maximum(node.values - node.first_values, 0)
    is_tied = scores >= scores[best] - slack
    if len(node.scenarios) < space.criterion.scenario_count:
        is_tied |= np.isin(node.moves, node.states[best].rest)
    if rule != "best" or len(tied := np.flatnonzero(is_tied)) == 1:
        return best
    moves = [node.moves[k] for k in tied]
    losses = space.criterion.losses([(), *((move,) for move in moves)], path, node.scenarios).mean(axis=2)
    gains = space.criterion.aim.value(losses[:, 1:], losses[:, :1])
    return int(tied[space.per_credit(gains, [space.budget(path).price(move) for move in moves]).argmax()])
