"""The passage through a set of states that is sure to be left: the equations behind every long-run answer.

With F the flows within the set and D the diagonal of all outflows, (D - F) h = 1 gives the time h to leave
from each state, and x (D - F) = entries gives the time x spent in each state.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from engine.arrays import Bools, Floats
from engine.errors import SolveError
from engine.markov.reduction import solve_by_reduction
from engine.markov.wide import Wide

TOLERANCE = 1e-7
SMALL_EFFORT, EFFORT_PER_EDGE, GREAT_EFFORT = 2e6, 15, 3e8
WIDEST_BAND = 5000  # a factorisation may hold a dense block as wide as the band
_ROUNDING = 4 * np.finfo(float).eps


def times_to_leave(flows: sparse.csr_array, inside: Bools) -> Wide:
    """The expected time until the chain is outside, from each state inside."""
    return _solve(flows, inside, np.ones(inside.sum()), transposed=False)


def times_spent(flows: sparse.csr_array, inside: Bools, entries: Floats) -> Wide:
    """The expected time in each state inside, where `entries` has the probability of starting in each."""
    return _solve(flows, inside, entries, transposed=True)


def _solve(flows: sparse.csr_array, inside: Bools, right: Floats, transposed: bool) -> Wide:
    """Reduction is exact, but slow where states have many neighbours. There, floats get a try first."""
    if not right.any():
        return Wide.of(right)
    within, exits = flows[inside][:, inside], flows[inside] @ (~inside).astype(float)
    answer = (
        solve_by_reduction(within, exits, right, transposed, SMALL_EFFORT + EFFORT_PER_EDGE * within.nnz)
        or _solve_in_floats(within, exits, right, transposed)
        or solve_by_reduction(within, exits, right, transposed, GREAT_EFFORT)
    )
    if answer is None:
        raise SolveError(
            f"No accurate answer: these {len(right):,} states are densely connected, "
            "and the chain takes too many jumps to get through them."
        )
    return answer


def _solve_in_floats(within: sparse.csr_array, exits: Floats, right: Floats, transposed: bool) -> Wide | None:
    """The inverse of D - F has no negative entry, so a residual bounds the error. None if it is large."""
    outflow = within.sum(axis=1) + exits
    matrix = sparse.csc_array(sparse.diags_array(outflow) - within)
    ones = np.ones(len(exits))
    for solve in _solvers(matrix):
        leave = solve(ones, False)
        if not (np.abs(matrix @ leave - 1) + _ROUNDING * outflow * np.abs(leave)).max() < TOLERANCE:
            continue
        if not transposed:
            return Wide.of(leave)
        spent = np.maximum(solve(right, True), 0)
        residual = np.abs(spent @ matrix - right) + _ROUNDING * outflow * spent
        if residual @ leave < TOLERANCE * spent.sum() and residual.sum() < TOLERANCE * right.sum():
            return Wide.of(spent)
    return None


def _solvers(matrix: sparse.csc_array) -> Iterator[Callable[[Floats, bool], Floats]]:
    """Iteration suits chains that mix quickly, and only those make a factorisation fill up."""
    scaling = sparse.diags_array(1 / matrix.diagonal())

    def iterate(right: Floats, transposed: bool) -> Floats:
        system = matrix.T if transposed else matrix
        return linalg.gmres(system, right, rtol=1e-13, restart=40, maxiter=5, M=scaling)[0]

    yield iterate
    place = np.argsort(csgraph.reverse_cuthill_mckee(matrix))
    rows, columns = matrix.nonzero()
    if np.abs(place[rows] - place[columns]).max() > WIDEST_BAND:
        return
    try:
        factors = linalg.splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:  # singular, to the accuracy of floats
        return
    yield lambda right, transposed: factors.solve(right, "T" if transposed else "N")
