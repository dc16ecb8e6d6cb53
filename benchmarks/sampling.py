"""Effective members for each second of processor time, beside emcee and pyPESTO's parallel tempering."""

import math
import time
from collections.abc import Callable, Iterator

import emcee
import numpy as np
import petab.v1
import pypesto.sample
from pypesto.petab import PetabImporter
from scipy import stats

from benchmarks.peer_amici import compiled_model
from benchmarks.petab_data import Published, published
from engine.arrays import Floats
from engine.fit.effort import Effort, sampling_goal
from engine.fit.optimise.cooperative import CooperativeSearch, first_guesses
from engine.fit.sampler.diagnostics import judge_columns
from engine.fit.sampler.sample import sample
from engine.fit.sampler.state import Target
from engine.workers.executor import InProcess, Work

_NAMES = ("Perelson", "Boehm", "Bruno", "Blasi", "Crauste")
_PEER_SECONDS, _WALKERS, _TEMPERATURES, _BATCHES = 3.0, 256, 3, 16
_PYPESTO_LONGER = 3  # its steps are so much slower that it needs more time to leave its start
_AGREEING = 0.15  # Kolmogorov distance


def _ours(search: CooperativeSearch) -> Floats:
    goal = sampling_goal(search.cost, 5_000, Effort())
    found = sample(search.objective.posterior, search.cost, goal, search.best.points, None, (0,), InProcess())
    return found.draws.points


def _emcee(search: CooperativeSearch, seconds: float) -> Floats:
    """With our batched likelihood, and the differential-evolution moves that it advises."""
    target, prior = Target(search.objective.posterior), search.objective.posterior.space.prior
    inside = np.clip(search.best.points[0], prior.lower + 1e-3 * prior.sd, prior.upper - 1e-3 * prior.sd)
    starts = inside + 1e-4 * prior.sd * np.random.default_rng(0).normal(size=(_WALKERS, len(inside)))
    moves = [(emcee.moves.DEMove(), 0.9), (emcee.moves.DEMove(gamma0=1.0), 0.1)]
    sampler = emcee.EnsembleSampler(
        *starts.shape, lambda x: -target.evaluate(x)[0].costs, moves=moves, vectorize=True
    )
    kept, end = [], time.process_time() + seconds
    for state in sampler.sample(starts, iterations=None, store=False):
        kept.append(state.coords.copy())
        if time.process_time() > end:
            break
    return np.stack(kept[len(kept) // 4 :], axis=1)


def _pypesto(problem: Published, search: CooperativeSearch, seconds: float) -> Callable[[], Floats]:
    """Loaded before the clock starts. Its one cold chain is cut into batches, which stand for chains."""
    importer = PetabImporter(petab.v1.Problem.from_yaml(problem.yaml), validate_petab=False)
    objective = importer.create_objective_creator().create_objective(compiled_model(problem.yaml))
    objective.amici_solver.set_relative_tolerance(1e-5)
    theirs, space = importer.create_problem(objective), search.objective.posterior.space
    names = [unknown.name for unknown in space.free_unknowns]
    order = [names.index(theirs.x_names[k]) for k in theirs.x_free_indices]
    inner = pypesto.sample.AdaptiveMetropolisSampler()
    sampler = pypesto.sample.AdaptiveParallelTemperingSampler(
        inner, n_chains=_TEMPERATURES, options={"show_progress": False}
    )

    def run() -> Floats:
        sampler.initialize(theirs, search.best.points[0, order])
        end = time.process_time() + seconds
        while time.process_time() < end:
            sampler.sample(_BATCHES * 4)
        chain = sampler.get_samples().trace_x[0][:, np.argsort(order)]
        return chain[-(3 * len(chain) // 4 // _BATCHES) * _BATCHES :].reshape(_BATCHES, -1, len(names))

    return run


def _timed(run: Callable[[], Floats]) -> tuple[Floats, float]:
    started = time.process_time()
    draws = run()
    seconds = time.process_time() - started
    return draws.reshape(-1, draws.shape[2]), float(judge_columns(draws)[0].min() / seconds)


def _row(name: str, seconds: float) -> Iterator[str]:
    problem = published()[name]
    search = CooperativeSearch(
        problem.posterior, first_guesses(problem.posterior), (0,), Work(InProcess()), centred=True
    )
    search.persist(4, 10.0)
    draws, rate = _timed(lambda: _ours(search))
    yield from (name, f"{rate:,.0f}")
    for peer in (lambda: _emcee(search, seconds), _pypesto(problem, search, _PYPESTO_LONGER * seconds)):
        theirs, their_rate = _timed(peer)
        distance = stats.ks_2samp(draws, theirs[:: math.ceil(len(theirs) / 20_000)]).statistic.max()
        lead = f"{rate / their_rate:,.1f}×" + ("" if distance < _AGREEING else ", but they disagree")
        yield from (f"{their_rate:,.0f}", f"{distance:.2f}", lead)


def measure(quick: bool) -> str:
    seconds = 1.0 if quick else _PEER_SECONDS
    return "\n".join(
        [
            "## Effective members per second\n",
            "Of the worst unknown, on one core, with the search for the best fit left out. EDEN+ "
            "runs to convergence, "
            "with its tempering and evidence counted. Each peer starts at the best fit, runs for "
            f"{seconds:.0f} s "
            f"(pyPESTO {_PYPESTO_LONGER * seconds:.0f} s), and "
            f"drops its first quarter. emcee has {_WALKERS} walkers and our batched likelihood; pyPESTO has "
            f"{_TEMPERATURES} temperatures and AMICI. One estimator serves all, and it flatters a "
            "peer that has hardly "
            "moved. It looks at 48 draws of a chain at most, so it underrates a run that goes on "
            "long after it has converged, as ours do to look for plateaus. "
            "*Apart* is the largest Kolmogorov distance from our draws. No other library "
            "sampler is compared.\n",
            "| Problem | EDEN+ | emcee | Apart | Lead (target 2×) | pyPESTO | Apart | Lead (target 20×) |",
            "|---|---|---|---|---|---|---|---|",
            *(f"| {' | '.join(_row(name, seconds))} |" for name in (_NAMES[1:2] if quick else _NAMES)),
        ]
    )
