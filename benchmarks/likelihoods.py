"""Batched likelihoods and gradients of the benchmark problems, beside libroadrunner and AMICI."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from benchmarks.peer_amici import Amici, is_compiled
from benchmarks.peer_roadrunner import RoadRunner
from benchmarks.petab_data import SMALL, Published, published
from benchmarks.yardstick import best_seconds
from engine.arrays import Bools, Floats
from engine.solve.runs import Accuracy

_LADDER = [Accuracy(10.0**-power, 10.0 ** -(power + 2)) for power in range(3, 12)]
_FINE = Accuracy(1e-11, 1e-16, 1_000_000)
_DECADES = 0.1
_LIKELIHOODS, _GRADIENTS, _COPIES = 16, 8, 8  # vectors for each job; and how often our batch holds each
_LIKELIHOOD_ERROR, _GRADIENT_ERROR = 1e-5, 1e-3
_HEAVY = 200  # states in all conditions together
_ENOUGH_SECONDS = 0.3  # a pass that is shorter is repeated

Tool = Callable[[Floats, Accuracy], tuple[Floats, float]]  # gives the answers, and the seconds they took


class Timing(NamedTuple):
    seconds: float  # for one vector
    failures: int = 0


_WRONG = Timing(math.nan)  # a peer that misses the reference likelihood
_NOT_RUN = Timing(math.nan, failures=-1)


@dataclass(frozen=True)
class Job:
    vectors: Floats
    exact: Floats
    tolerance: float

    def error(self, answers: Floats) -> float:
        """The median over the vectors. A gradient is by the logarithms, and judged by its length."""
        if answers.ndim == 1:
            errors = np.abs(answers - self.exact) / np.maximum(np.abs(self.exact), 1)
        else:
            lengths = [
                np.linalg.norm(each * self.vectors, axis=1) for each in (answers - self.exact, self.exact)
            ]
            errors = lengths[0] / lengths[1]
        return float(np.median(np.where(np.isfinite(errors), errors, np.inf)))

    def timing(self, tool: Tool, to_beat: float = math.inf) -> Timing:
        """At the loosest tolerances that are accurate enough. Infinite if none is."""
        for accuracy in _LADDER:
            answers, seconds = tool(self.vectors, accuracy)
            if self.error(answers) <= self.tolerance:
                again = [tool(self.vectors, accuracy)[1] for _ in range(3 * (seconds < _ENOUGH_SECONDS))]
                return Timing(min([seconds, *again]) / len(self.vectors), int(_failed(answers).sum()))
            if seconds / len(self.vectors) > to_beat:
                break
        return Timing(math.inf)


def _one_at_a_time(function: Callable[[Floats, Accuracy], float]) -> Tool:
    def run(vectors: Floats, accuracy: Accuracy) -> tuple[Floats, float]:
        def each() -> list[float]:
            return [function(vector, accuracy) for vector in vectors]

        return np.array(each()), best_seconds(each, passes=1)

    return run


def _ours(function: Callable[[Floats, Accuracy], Floats]) -> Tool:
    def run(vectors: Floats, accuracy: Accuracy) -> tuple[Floats, float]:
        answers = function(vectors, accuracy)  # which also compiles
        batch = np.tile(vectors, (_COPIES, 1))
        return answers, best_seconds(lambda: function(batch, accuracy), passes=1) / _COPIES

    return run


def _job(problem: Published, ours: Tool, peer: Tool, count: int, tolerance: float) -> Job:
    """The exact answer is ours, or the peer's where ours fails. Only what neither solves is left out."""
    vectors = problem.around_nominal(count, _DECADES)
    exact = ours(vectors, _FINE)[0]
    for accuracy in _FINE, _LADDER[-2]:
        if (failed := _failed(exact)).any():
            exact[failed] = peer(vectors[failed], accuracy)[0]
    return Job(vectors[~_failed(exact)], exact[~_failed(exact)], tolerance)


def _failed(answers: Floats) -> Bools:
    return ~np.isfinite(answers.reshape(len(answers), -1)).all(axis=1)


def _is_right(problem: Published, tool: Tool) -> bool:
    return any(problem.agrees(-tool(problem.nominal[None], accuracy)[0][0]) for accuracy in _LADDER[5:])


@dataclass(frozen=True)
class Times:
    ours: Timing
    alone: Timing  # one vector at a time
    roadrunner: Timing
    amici: Timing
    our_gradient: Timing
    amici_gradient: Timing
    solvable: int

    @property
    def leads(self) -> tuple[float, ...]:
        """In batches over the faster peer, one at a time over libroadrunner, and with the gradient."""
        faster = float(np.fmin(self.roadrunner.seconds, self.amici.seconds))
        return (
            faster / self.ours.seconds,
            self.roadrunner.seconds / self.alone.seconds,
            self.amici_gradient.seconds / self.our_gradient.seconds,
        )


def times_of(problem: Published) -> Times:
    def gradient(vectors: Floats, accuracy: Accuracy) -> Floats:
        return problem.posterior.gradient(vectors, accuracy)[1]

    likelihood, roadrunner = problem.posterior.negative_log_likelihood, RoadRunner(problem).run
    amici = Amici(problem) if is_compiled(problem.yaml) else None
    values = _job(
        problem, _ours(likelihood), amici.run if amici else roadrunner, _LIKELIHOODS, _LIKELIHOOD_ERROR
    )
    ours, alone = (
        values.timing(_ours(likelihood)),
        values.timing(_one_at_a_time(problem.posterior.nllh_of_one)),
    )
    by_roadrunner = values.timing(roadrunner) if _is_right(problem, roadrunner) else _WRONG
    # With dozens of conditions, AMICI takes seconds for each gradient.
    count = _GRADIENTS if problem.states * len(problem.posterior.observer.plan.runs) < _HEAVY else 1
    forward = partial(amici.run, method="forward") if amici else _ours(gradient)
    slopes = _job(problem, _ours(gradient), forward, count, _GRADIENT_ERROR)
    by_amici = best = _WRONG if amici else _NOT_RUN
    if amici and _is_right(problem, amici.run):
        by_amici, best = values.timing(amici.run), slopes.timing(forward)
        best = min(best, slopes.timing(partial(amici.run, method="adjoint"), best.seconds))
    return Times(
        ours, alone, by_roadrunner, by_amici, slopes.timing(_ours(gradient)), best, len(values.vectors)
    )


def _time(timing: Timing) -> str:
    seconds, failures = timing
    if timing is _NOT_RUN:
        return "not compiled"
    if math.isfinite(seconds):
        return f"{seconds * 1e6:,.{int(seconds < 1e-4)}f} µs" + f" ({failures} failed)" * bool(failures)
    return "wrong" if math.isnan(seconds) else "never accurate"


def _lead(lead: float) -> str:
    return f"{lead:.1f}×" if math.isfinite(lead) else "–"


def _mean(leads: Sequence[float]) -> str:
    """A problem that the peer cannot do is left out. One that only we cannot do makes the mean 0."""
    known = [lead for lead in leads if math.isfinite(lead)]
    if not known:
        return "–"
    mean = geometric_mean(known) if all(known) else 0.0
    return f"**{mean:.1f}×** (least {min(known):.1f}×)"


def report(names: Sequence[str]) -> str:
    problems = published()
    times = {name: times_of(problems[name]) for name in names}
    rows = [
        f"| {name} | {t.solvable} | {_time(t.roadrunner)} | {_time(t.amici)} | {_time(t.ours)} "
        f"| {_lead(t.leads[0])} | {_time(t.alone)} | {_lead(t.leads[1])} | {_time(t.amici_gradient)} "
        f"| {_time(t.our_gradient)} | {_lead(t.leads[2])} |"
        for name, t in times.items()
    ]
    means = [_mean(leads) for leads in zip(*(t.leads for t in times.values()), strict=True)]
    return "\n".join(
        [
            "## Likelihoods and gradients\n",
            f"Processor time per parameter vector, on one core, within {_DECADES} decades of the nominal "
            "values. Each tool runs at the loosest tolerances (rtol 1e-3 and down) that bring its median "
            f"error under {_LIKELIHOOD_ERROR:.0e} of the likelihood, or {_GRADIENT_ERROR:.0e} of the "
            f"gradient. Ours is the whole call, on batches of {_LIKELIHOODS * _COPIES} and up to "
            f"{_GRADIENTS * _COPIES}; the peers' is only their compiled solves, on the same vectors. AMICI's "
            "gradient is the faster of forward and adjoint. A peer that misses the reference likelihood is "
            "marked wrong and not timed. Only vectors that neither we nor AMICI can solve at the tightest "
            "tolerances are left out. Any other failure is shown, and counts as an infinite error. AMICI is "
            "run where `python -m benchmarks.peer_amici` has compiled its model, and elsewhere "
            "libroadrunner stands in as the judge of what we fail.\n",
            f"| Problem | Solvable of {_LIKELIHOODS} | libroadrunner | AMICI | EDEN+ in batches "
            "| Lead on the faster | EDEN+ one at a time | Lead on libroadrunner | AMICI with gradient "
            "| EDEN+ with gradient, in batches | Lead |",
            "|---|---|---|---|---|---|---|---|---|---|---|",
            *rows,
            f"| Geometric mean | | | | | {means[0]} | | {means[1]} | | | {means[2]} |",
            "| Target | | | | | 8× | | 2× | | | 5× |",
        ]
    )


def measure(quick: bool) -> str:
    return report(
        [name for name, problem in published().items() if problem.states <= (8 if quick else SMALL)]
    )


if __name__ == "__main__":
    print(report(sys.argv[1:]) if sys.argv[1:] else measure(quick=False))
