"""A chain in numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from engine.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Process:
    """`weights[i, j]` is the rate from i to j, or the probability. A state with an empty row is absorbing."""

    weights: sparse.csr_array
    continuous: bool

    @property
    def size(self) -> int:
        return self.weights.shape[0]

    @cached_property
    def flows(self) -> sparse.csr_array:
        """The weights between different states. Long-run questions need no more, in either kind of time."""
        flows = sparse.csr_array(self.weights - sparse.diags_array(self.weights.diagonal()))
        flows.eliminate_zeros()
        return flows

    @cached_property
    def outflow(self) -> Floats:
        return self.flows.sum(axis=1)

    @cached_property
    def pace(self) -> float:
        """Jumps, or steps, per unit of time in the state that makes the most."""
        return float(self.outflow.max()) if self.continuous and self.outflow.any() else 1.0


def reachable(flows: sparse.sparray, origins: Bools) -> Bools:
    """The states that some origin leads to, the origins included."""
    return np.isfinite(
        csgraph.dijkstra(flows, indices=np.flatnonzero(origins), unweighted=True, min_only=True)
    )
