"""State reduction (Grassmann, Taksar and Heyman), many states at a time.

A state is removed by joining each way in to each way out. Nothing is ever subtracted, so every answer has
nearly full relative accuracy, however rare the event. Gaussian elimination loses all its digits on a mere
sixty states that drift away from the target.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from engine.arrays import Bools, Floats, Ints
from engine.markov.wide import Wide

MOST_EDGES = 5_000_000  # bounds the memory of one round


@dataclass(frozen=True, eq=False)
class Edges:
    """Sorted by tail, and then by head."""

    tails: Ints
    heads: Ints
    weights: Wide

    def __len__(self) -> int:
        return len(self.tails)

    def __getitem__(self, chosen: Bools) -> Edges:
        return Edges(self.tails[chosen], self.heads[chosen], self.weights[chosen])


@dataclass(frozen=True, eq=False)
class Round:
    """States that went together. An edge's end among them is given as its position in `states`."""

    states: Ints
    outflow: Wide
    entering: Edges
    leaving: Edges


def solve_by_reduction(
    flows: sparse.csr_array, exits: Floats, right: Floats, transposed: bool, effort: float
) -> Wide | None:
    """Solves the equations of `engine.markov.passage`, or gives up after handling `effort` edges."""
    rounds = _reduce(flows, exits, effort)
    if rounds is None:
        return None
    values = Wide.of(np.append(right, 0.0))
    for step in rounds:
        outer, inner, weights = _ends(step, leaving=transposed)
        values[step.states] = share = values[step.states] / step.outflow
        touched, groups = np.unique(outer, return_inverse=True)
        values[touched] = values[touched] + (weights * share[inner]).sums(groups, len(touched))
    values[-1:] = Wide.of(np.zeros(1))
    for step in reversed(rounds):
        outer, inner, weights = _ends(step, leaving=not transposed)
        gained = (weights * values[outer]).sums(inner, len(step.states))
        values[step.states] = values[step.states] + gained / step.outflow
    return values[:-1]


def _ends(step: Round, leaving: bool) -> tuple[Ints, Ints, Wide]:
    """The ends that stay, the ends that were removed, and the weights."""
    if leaving:
        return step.leaving.heads, step.leaving.tails, step.leaving.weights
    return step.entering.tails, step.entering.heads, step.entering.weights


def _reduce(flows: sparse.csr_array, exits: Floats, effort: float) -> list[Round] | None:
    """The outside is one more state, the last, and is never removed."""
    size = len(exits)
    table = sparse.hstack([flows, sparse.csr_array(exits[:, None])], format="csr").sorted_indices().tocoo()
    edges = Edges(table.row.astype(np.int64), table.col.astype(np.int64), Wide.of(table.data))
    tie_breaks = np.random.default_rng(0).random(size + 1)
    rounds = []
    while len(edges):
        removed, new_edges = _choose(edges, tie_breaks)
        effort -= len(edges) + new_edges + size / 20
        if effort < 0 or len(edges) + new_edges > MOST_EDGES:
            return None
        step, edges = _remove(edges, removed)
        rounds.append(step)
    return rounds


def _choose(edges: Edges, tie_breaks: Floats) -> tuple[Bools, int]:
    """States that make fewer new edges than any neighbour would, so that no two of them are neighbours."""
    size = len(tie_breaks)
    ways_out = np.bincount(edges.tails, minlength=size)
    joins = np.bincount(edges.heads, minlength=size) * ways_out
    cost = np.where(ways_out > 0, joins + tie_breaks, np.inf)
    chosen = ways_out > 0
    chosen[np.where(cost[edges.tails] > cost[edges.heads], edges.tails, edges.heads)] = False
    return chosen, int(joins[chosen].sum())


def _remove(edges: Edges, removed: Bools) -> tuple[Round, Edges]:
    states, position = np.flatnonzero(removed), np.cumsum(removed) - 1
    is_entering, is_leaving = removed[edges.heads], removed[edges.tails]
    into, out, kept = edges[is_entering], edges[is_leaving], edges[~(is_entering | is_leaving)]
    into = Edges(into.tails, position[into.heads], into.weights)
    out = Edges(position[out.tails], out.heads, out.weights)
    outflow = out.weights.sums(out.tails, len(states))

    ways_out = np.bincount(out.tails, minlength=len(states))
    counts, firsts = ways_out[into.heads], (np.cumsum(ways_out) - ways_out)[into.heads]
    way_in = np.repeat(np.arange(len(into)), counts)
    way_out = np.arange(len(way_in)) + (firsts - (np.cumsum(counts) - counts))[way_in]
    onward = into.tails[way_in] != out.heads[way_out]  # a return to the same state changes nothing
    way_in, way_out = way_in[onward], way_out[onward]
    joined = into.weights[way_in] * (out.weights / outflow[out.tails])[way_out]

    size = len(removed)
    keys = np.concatenate([kept.tails * size + kept.heads, into.tails[way_in] * size + out.heads[way_out]])
    keys, groups = np.unique(keys, return_inverse=True)
    weights = Wide.joined([kept.weights, joined]).sums(groups, len(keys))
    return Round(states, outflow, into, out), Edges(keys // size, keys % size, weights)
