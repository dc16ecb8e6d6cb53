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
from engine.fit.sampler.chains import Chains
from engine.fit.sampler.diagnostics import effective_draws, normal_scores
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.optima import Optima
from engine.fit.sampler.sample import sample
from engine.fit.sampler.state import Target
from engine.fit.sampler.tempering import from_optima, temper
from engine.workers.executor import InProcess, Work

_NAMES = ("Perelson", "Boehm", "Bruno", "Blasi", "Crauste")
_PEER_SECONDS, _WALKERS, _TEMPERATURES, _BATCHES = 3.0, 256, 3, 16
_PYPESTO_LONGER = 3  # its steps are so much slower that it needs more time to leave its start
_KEPT_DRAWS = 200  # of a chain, at the least
_AGREEING = 0.15  # Kolmogorov distance


def _whole_fit(search: CooperativeSearch) -> Floats:
    goal = sampling_goal(search.cost, 5_000, Effort())
    found = sample(search.objective.posterior, search.cost, goal, search.best.points, None, (0,), InProcess())
    return found.draws.points


def _from_the_best_fit(search: CooperativeSearch, seconds: float) -> Floats:
    """The peers' job: no look for other modes, and no evidence."""
    end = time.process_time() + seconds
    mover = Mover(search.objective.posterior, search.cost, _WALKERS, (1,), InProcess())
    laplace = Optima(mover, search.best.points[:1]).missed([])
    start = temper(mover, from_optima(mover, laplace), seconds / 4, lambda beta: None)
    chains = Chains(mover, start.draws, _KEPT_DRAWS)
    while time.process_time() < end:
        chains.lengthen(0.0)
    return chains.without(0.25).points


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
    scores = normal_scores(draws)
    effective = min(effective_draws(scores).min(), effective_draws(np.abs(scores)).min())
    return draws.reshape(-1, draws.shape[2]), float(effective / seconds)


def _apart(draws: Floats, others: Floats) -> float:
    return stats.ks_2samp(draws, others[:: math.ceil(len(others) / 20_000)]).statistic.max()


def _row(name: str, seconds: float) -> Iterator[str]:
    problem = published()[name]
    search = CooperativeSearch(
        problem.posterior, first_guesses(problem.posterior), (0,), Work(InProcess()), centred=True
    )
    search.persist(4, 10.0)
    draws, whole_rate = _timed(lambda: _whole_fit(search))
    ours, rate = _timed(lambda: _from_the_best_fit(search, seconds))
    yield from (name, f"{whole_rate:,.0f}", f"{rate:,.0f}", f"{_apart(draws, ours):.2f}")
    for peer in (lambda: _emcee(search, seconds), _pypesto(problem, search, _PYPESTO_LONGER * seconds)):
        theirs, their_rate = _timed(peer)
        doubt = "" if _apart(ours, theirs) < _AGREEING else ", but they disagree"
        yield from (f"{their_rate:,.0f}", f"{_apart(draws, theirs):.2f}", f"{rate / their_rate:,.1f}×{doubt}")


def measure(quick: bool) -> str:
    seconds = 1.0 if quick else _PEER_SECONDS
    return "\n".join(
        [
            "## Effective members per second\n",
            "Of the worst unknown, on one core. Each sampler starts at the best fit, runs for",
            f"{seconds:.0f} s (pyPESTO {_PYPESTO_LONGER * seconds:.0f} s), and drops its first quarter.",
            f"EDEN+ and emcee have {_WALKERS} chains and our batched likelihood; pyPESTO has {_TEMPERATURES}",
            "temperatures and AMICI. One estimator serves all, and it flatters a sampler that has hardly",
            "moved. No other library sampler is compared.\n",
            "A *whole fit* does more than this: it starts from the prior too, looks for plateaus, finds the",
            "evidence, and keeps few of its draws. *Apart* is the largest Kolmogorov distance from those.\n",
            "| Problem | A whole fit | EDEN+ | Apart | emcee | Apart | Lead (target 2×) "
            "| pyPESTO | Apart | Lead (target 20×) |",
            "|---|---|---|---|---|---|---|---|---|---|",
            *(f"| {' | '.join(_row(name, seconds))} |" for name in (_NAMES[1:2] if quick else _NAMES)),
        ]
    )
