"""Where a chain ends up, and how long it takes to get somewhere."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from engine.arrays import Bools, Floats, Ints
from engine.markov.passage import times_spent, times_to_leave
from engine.markov.process import Process, reachable
from engine.markov.wide import Wide

_SETTLING_STEPS = 100


@dataclass(frozen=True, eq=False)
class HittingTimes:
    """From each state. Where the hit is not `sure`, the time is infinite and `finite` holds 0."""

    sure: Bools
    finite: Wide

    def floats(self) -> Floats:
        return np.where(self.sure, self.finite.floats(), np.inf)

    def mean(self, start: Floats) -> Wide | None:
        """One number, or None if it is infinite."""
        if not self.sure[start > 0].all():
            return None
        return (self.finite * Wide.of(start)).sums(np.zeros(len(start), np.int64), 1)


def closed_classes(process: Process) -> Ints:
    """Numbers the sets of states that are never left, by their first states. Other states get -1."""
    _, labels = csgraph.connected_components(process.flows, connection="strong")
    tails, heads = process.flows.nonzero()
    closed = ~np.isin(labels, labels[tails[labels[tails] != labels[heads]]])
    _, firsts, groups = np.unique(labels[closed], return_index=True, return_inverse=True)
    classes = np.full(process.size, -1)
    classes[closed] = np.argsort(np.argsort(firsts))[groups]
    return classes


def absorption(process: Process, start: Floats) -> Floats:
    """The probability of ending in each of the `closed_classes`."""
    classes = closed_classes(process)
    closed = classes >= 0
    if classes.max() == 0:
        return np.ones(1)
    return np.bincount(classes[closed], _arrivals(process.flows, closed, start)[closed]).astype(float)


def stationary(process: Process, start: Floats) -> Floats:
    """The long-run share of time in each state: the limit of the probabilities, unless the chain is periodic.

    Within a closed class it is the share of time between two visits to one of its states, the anchor.
    """
    classes, ends = closed_classes(process), absorption(process, start)
    members = (classes >= 0) & (ends[classes] > 0)
    anchors = _anchors(process, classes, members)
    others = members & ~anchors
    times = Wide.of(anchors.astype(float))
    times[others] = times_spent(process.flows, others, (anchors.astype(float) @ process.flows)[others])
    own, groups = times[members], classes[members]
    shares = np.zeros(process.size)
    shares[members] = (own / own.sums(groups, len(ends))[groups]).floats() * ends[groups]
    return shares


def hitting_times(process: Process, targets: Bools) -> HittingTimes:
    """The expected time, or number of steps, until the chain is first in one of the targets."""
    backward = _stopped_at(process.flows, targets).T
    sure = ~reachable(backward, ~reachable(backward, targets))
    times = Wide.of(np.zeros(process.size))
    times[sure & ~targets] = times_to_leave(process.flows, sure & ~targets)
    return HittingTimes(sure, times)


def hitting_probability(process: Process, targets: Bools, start: Floats) -> float:
    flows = _stopped_at(process.flows, targets)
    hopeless = ~reachable(flows.T, targets)
    if not (hopeless & reachable(flows, start > 0)).any():
        return 1.0
    return float(_arrivals(flows, targets | hopeless, start)[targets].sum())


def _stopped_at(flows: sparse.csr_array, stops: Bools) -> sparse.csr_array:
    stopped = sparse.csr_array(sparse.diags_array((~stops).astype(float)) @ flows)
    stopped.eliminate_zeros()
    return stopped


def _arrivals(flows: sparse.csr_array, ends: Bools, start: Floats) -> Floats:
    """For each of the `ends`, the probability that it is the first of them that the chain is in."""
    inside = ~ends & reachable(flows, start > 0)
    spent = times_spent(flows, inside, start[inside])
    leaving = flows[inside].tocoo()
    arrived = (spent[leaving.row] * Wide.of(leaving.data)).sums(leaving.col, len(ends)).floats()
    arrived = np.where(ends, arrived + start, 0)
    return arrived / arrived.sum()


def _anchors(process: Process, classes: Ints, members: Bools) -> Bools:
    """One state of each class. One that is often visited keeps the equations well conditioned."""
    steps = (sparse.diags_array(1 / np.where(process.outflow > 0, process.outflow, 1)) @ process.flows).T
    visits = members.astype(float)
    for _ in range(_SETTLING_STEPS):
        visits = (visits + steps @ visits) / 2
    candidates = np.flatnonzero(members)[np.argsort(-visits[members], kind="stable")]
    anchors = np.zeros(process.size, bool)
    anchors[candidates[np.unique(classes[candidates], return_index=True)[1]]] = True
    return anchors
