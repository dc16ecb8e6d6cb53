"""Whether two seeds agree on the published problems, and whether the sampler says so when they do not."""

from collections.abc import Iterator

import numpy as np

from benchmarks.petab_data import Published, published
from engine.fit.belief import Belief
from engine.fit.effort import Effort
from engine.fit.learner import learn
from engine.fit.summary import summarise
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work

NAMES = ("Perelson", "Blasi", "Boehm", "Bruno", "Crauste", "Elowitz", "Brannmark", "Fujita")
MOST_SECONDS = 15.0


def _fit(problem: Published, seed: int) -> tuple[Belief, np.ndarray]:
    belief = learn(
        problem.posterior, None, Settings(), (seed,), Work(InProcess()), Effort(most_seconds=MOST_SECONDS)
    )
    intervals = summarise(problem.posterior, belief).summary["interval90"]
    return belief, np.array([intervals[name] for name in belief.names]).T


def _rows(names: tuple[str, ...]) -> Iterator[str]:
    for name in names:
        problem = published()[name]
        fits = [_fit(problem, seed) for seed in (0, 1)]
        held = [
            np.mean((other.members >= low) & (other.members <= high), axis=0)[problem.posterior.space.free]
            for (_, (low, high)), (other, _) in zip(fits, fits[::-1], strict=True)
        ]
        cells = [
            ", ".join(template.format(belief) for belief, _ in fits)
            for template in (
                "{0.diagnostics[converged]}",
                "{0.diagnostics[effective_members]:.0f}",
                "{0.log_evidence:.1f}",
                "{0.lineage.seconds:.0f}",
            )
        ]
        yield f"| {name} | {len(held[0])} | {np.min(held):.0%}–{np.max(held):.0%} | {' | '.join(cells)} |"


def measure(quick: bool) -> str:
    return "\n".join(
        [
            "## Two seeds on the published problems\n",
            f"A campaign's first fit, with the sampling cut to {MOST_SECONDS:.0f} counted seconds, a "
            "small part of "
            "its default bound. *Held* is the share of one seed's members in the other's 90% "
            "interval, from the "
            "least to the most over the unknowns (target: 80–97%). A fit that has not converged widens its "
            "intervals. Those with over 25 unknowns are not run.\n",
            "| Problem | Unknowns | Held | Converged | Effective members | Log-evidence | Counted seconds |",
            "|---|---|---|---|---|---|---|",
            *_rows(("Perelson",) if quick else NAMES),
        ]
    )
