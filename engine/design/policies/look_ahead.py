"""The default policy: the closed-loop tree search, from its settings to its recommendation."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Ints
from engine.design import effort
from engine.design.candidates.plan import fill, in_buying_order, ranked
from engine.design.policies.account import Node, TreeAccount
from engine.design.policies.game import Game
from engine.design.policies.policy import Choice, Question
from engine.design.policies.selection import RECOMMENDATIONS
from engine.design.policies.tree import Tree
from engine.design.tasks import share_out
from engine.record.reports import Progress

_WALKS_AT_ONCE = 1_000  # between looks at the settings
_REPORT_SECONDS = 0.25  # only the screen depends on this
_EXPLAINED = 6  # first moves whose follow-ups are worked out
# With three purchases or more to go, the tree sees only part of what results can change. A move that
# has gained from heeding its results is taken to have about this share of that still to gain.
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
    baseline = question.openings[0] if question.openings else greedy
    tree = Tree(game, space.criterion.scenario_count, first.tree_policy, baseline)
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

    def recommended(node: Node) -> int:
        among = question.openings if node is tree.root else ()
        tied = _tied(node, space.criterion.scenario_count, first.recommend, among)
        if len(tied) > 1:
            tied = game.most_telling(node.states[0].path[:-1], [(node.scenarios, tied)])
        return node.moves.index(tied[0])

    root, best = tree.root, recommended(tree.root)
    ranking = list(dict.fromkeys([best, *ranked(RECOMMENDATIONS[first.recommend](root))]))
    explained = [
        choice for choice in ranking[:_EXPLAINED] if question.count == 1 and root.branches.get(choice)
    ]
    tasks = [
        (
            root.states[choice].path,
            [(b.scenarios, _tied(b, len(root.scenarios), first.recommend)) for b in root.branches[choice]],
        )
        for choice in explained
    ]
    follow_ups = {
        root.moves[choice]: account.follow_ups(root, choice, next_moves)
        for choice, next_moves in zip(
            explained, share_out(work.executor, _next_moves, (game,), tasks), strict=True
        )
    }

    node, choice = root, best
    while len(node.states[choice].path) < question.count and node.branches.get(choice):
        [node] = node.branches[choice]
        choice = recommended(node)
    path, ahead = node.states[choice].path, node.blind_states[choice]
    rest = (*ahead.path[len(path) :], *ahead.rest)
    rest_in_order = in_buying_order(space, path, rest, min(question.count, _EXPLAINED) + first.horizon)
    plan = fill(replace(space, criterion=candidates.simulated.matched), [*path, *rest_in_order])
    return Choice(plan, [root.moves[k] for k in ranking], follow_ups, account.tree(tree, planned, best))


def _next_moves(game: Game, task: tuple[Sequence[int], Sequence[tuple[Ints, list[int]]]]) -> list[int]:
    return game.most_telling(*task)


def _tied(node: Node, all_scenarios: int, rule: str, among: Sequence[int] = ()) -> list[int]:
    """The rule's move, `among` these if there are any. Under "best", all those within one standard error.

    After a result few moves have been played out, so those that the best would buy later count as tied too.
    """
    scores = RECOMMENDATIONS[rule](node)
    if (is_allowed := np.isin(node.moves, among)).any():
        scores = np.where(is_allowed, scores, -np.inf)
    best = int(scores.argmax())
    if rule != "best":
        return [node.moves[best]]
    slack = node.standard_errors(best) + _NEGLIGIBLE * min(abs(scores[best]), 1)
    if len(node.states[best].rest) > 1:
        slack += _UNSEEN * np.maximum(node.values - node.blind_values, 0)
    is_tied = scores >= scores[best] - slack
    if len(node.scenarios) < all_scenarios:
        is_tied |= np.isin(node.moves, node.states[best].rest)
    return [node.moves[k] for k in np.flatnonzero(is_tied)]
