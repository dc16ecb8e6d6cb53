"""Profile likelihoods of three benchmark problems, beside pyPESTO's."""

import logging
import sys
import time
from collections.abc import Sequence

import numpy as np
import petab.v1
import pypesto
from pypesto import optimize
from pypesto import profile as their
from pypesto.petab import PetabImporter

from benchmarks.peer_amici import compiled_model
from benchmarks.petab_data import Published, published
from engine.arrays import Floats
from engine.fit.accuracy import sufficient_accuracy
from engine.fit.optimise.best_fit import best_fit
from engine.fit.posterior import Posterior
from engine.fit.profiles import Z95, profile
from engine.workers.executor import InProcess, Work

PROBLEMS = ("Boehm", "Bruno", "Blasi")
_UNKNOWNS = 5  # the first of each problem, to bound the peer's time
_RTOL = 1e-6  # for the peer: as loose as ours
_AGREE = 0.02  # of the interval's width


def _ours(posterior: Posterior, best: Floats, columns: Sequence[int]) -> tuple[Floats, float]:
    """[unknown, side], with a bound for an open side; and the processor seconds."""
    profile(posterior, best[None], columns[:1], Work(InProcess()))  # compiles, as the peer has done
    start = time.process_time()
    found = profile(posterior, best[None], columns, Work(InProcess()))
    seconds, prior = time.process_time() - start, posterior.space.prior
    return np.array([np.clip(p.ends, prior.lower[p.column], prior.upper[p.column]) for p in found]), seconds


def _pypesto(problem: Published, best: Floats, columns: Sequence[int]) -> tuple[Floats, float]:
    importer = PetabImporter(petab.v1.Problem.from_yaml(problem.yaml), validate_petab=False)
    objective = importer.create_objective_creator().create_objective(compiled_model(problem.yaml))
    objective.amici_solver.set_relative_tolerance(_RTOL)
    objective.amici_solver.set_absolute_tolerance(_RTOL / 1e4)
    theirs = importer.create_problem(objective)
    assert [theirs.x_names[k] for k in theirs.x_free_indices] == problem.posterior.names
    theirs.set_x_guesses([theirs.get_full_vector(best)])
    optimizer = optimize.FidesOptimizer(verbose=logging.CRITICAL)
    result: pypesto.Result = optimize.minimize(theirs, optimizer, n_starts=1, progress_bar=False)
    indices = [theirs.x_free_indices[column] for column in columns]
    start = time.process_time()
    their.parameter_profile(theirs, result, optimizer, profile_index=indices, progress_bar=False)
    seconds, paths = time.process_time() - start, result.profile_result.list[0]
    return np.array([_ends(paths[k].x_path[k], paths[k].fval_path) for k in indices]), seconds


def _ends(places: Floats, costs: Floats) -> list[float]:
    """Interpolated in the root of the cost. pyPESTO's own chords of the likelihood run a little wide."""
    best, heights = costs.argmin(), np.sqrt(2 * (costs - costs.min()))
    sides = np.s_[best::-1], np.s_[best:]
    return [np.interp(Z95, np.maximum.accumulate(heights[side]), places[side]) for side in sides]


def _row(problem: Published) -> str:
    space = problem.posterior.space
    nominal = space.prior.clip(space.points(problem.nominal[None]))
    posterior = problem.posterior.tuned(sufficient_accuracy(problem.posterior, nominal))
    best, columns = best_fit(posterior, nominal).point, range(min(_UNKNOWNS, len(space.free)))
    (ours, our_time), (theirs, their_time) = _ours(posterior, best, columns), _pypesto(problem, best, columns)
    wider = (ours - theirs) * [-1, 1] / np.diff(ours)
    counts = [np.sum(np.abs(wider) <= _AGREE), np.sum(wider > _AGREE), np.sum(wider < -_AGREE)]
    return (
        f"| {problem.name} | {' | '.join(map(str, counts))} | {our_time:.2f} s | {their_time:.1f} s "
        f"| {their_time / our_time:.0f}× |"
    )


def report(names: Sequence[str]) -> str:
    problems = published()
    return "\n".join(
        [
            "## Profile likelihoods\n",
            f"The 95% intervals of each problem's first {_UNKNOWNS} unknowns, from the same optimum, in "
            "processor time on one core, compiling left out. The peer is pyPESTO at its default profile "
            f"options, with fides and AMICI at rtol {_RTOL:.0e}. Ends agree within {_AGREE:.0%} of the "
            "interval's width. Where they differ, the wider end has found the better fit. Target: 20×.\n",
            "| Problem | Ends that agree | Ours wider | Theirs wider | EDEN+ | pyPESTO | Lead |",
            "|---|---|---|---|---|---|---|",
            *(_row(problems[name]) for name in names),
        ]
    )


def measure(quick: bool) -> str:
    return report(PROBLEMS[1:2] if quick else PROBLEMS)


if __name__ == "__main__":
    print(report(sys.argv[1:] or PROBLEMS))
