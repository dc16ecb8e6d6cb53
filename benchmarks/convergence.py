"""Whether two seeds agree on the published problems, and whether the sampler says so when they do not.

It takes about an hour and a half. `benchmarks.outcomes` says how to stop and resume it.
"""

import time
from functools import partial

import numpy as np

from benchmarks.outcomes import kept_outcomes
from benchmarks.petab_data import published
from engine.fit.learner import learn
from engine.fit.summary import summarise
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work

NAMES = (
    "Perelson", "Blasi", "Boehm", "Bruno", "Crauste", "Fujita", "Elowitz", "Brannmark",
    "Raia", "Lucarelli", "Isensee", "Bachmann", "Zheng", "Giordano",
)  # fmt: skip
SEEDS = (100, 101)


def _fit(name: str, seed: int) -> dict:
    posterior, started = published()[name].posterior, time.process_time()
    belief = learn(posterior, None, Settings(), (seed,), Work(InProcess()))
    intervals, free = summarise(posterior, belief).summary["interval90"], posterior.space.free
    return {
        "members": belief.members[:, free].tolist(),
        "intervals": [intervals[belief.names[column]] for column in free],
        "diagnostics": belief.diagnostics,
        "log_evidence": belief.log_evidence,
        "seconds": time.process_time() - started,
    }


def _held(one: dict, other: dict) -> np.ndarray:
    members, (low, high) = np.array(other["members"]), np.transpose(one["intervals"])
    return np.mean((members >= low) & (members <= high), axis=0)


def _row(name: str, fits: list[dict]) -> str:
    held = np.array([_held(*fits), _held(*fits[::-1])]) if len(fits) == len(SEEDS) else None
    shares = "one seed" if held is None else f"{held.min():.0%}–{held.max():.0%}"
    by_seed = [
        (
            "yes" if fit["diagnostics"]["converged"] else "no",
            f"{fit['diagnostics']['effective_members']:.0f}",
            f"{fit['log_evidence']:.1f}",
            f"{fit['seconds']:.0f}",
        )
        for fit in fits
    ]
    cells = " | ".join(", ".join(pair) for pair in zip(*by_seed, strict=True))
    return f"| {name} | {len(fits[0]['intervals'])} | {shares} | {cells} |"


def measure(quick: bool) -> str:
    names = NAMES[:1] if quick else NAMES
    done = kept_outcomes({f"{name} {seed}": partial(_fit, name, seed) for name in names for seed in SEEDS})
    fits = {name: [done[key] for seed in SEEDS if (key := f"{name} {seed}") in done] for name in names}
    left_out = [name for name in names if not fits[name]]
    return "\n".join(
        [
            "## Two seeds on the published problems\n",
            "A campaign's first fit at the default settings, from the search to the summary, on one core.",
            "*Held* is the share of one seed's members in the other's 90% interval, from the least to the",
            "most over the unknowns. The target is 80–97% on 12 of the 14, within 240 CPU seconds up to 25",
            "unknowns and 1,800 beyond. A fit that has not converged widens its intervals.\n",
            "| Problem | Unknowns | Held | Converged | Effective members | Log-evidence | CPU seconds |",
            "|---|---|---|---|---|---|---|",
            *(_row(name, fits[name]) for name in names if name not in left_out),
            f"\nNot run: {', '.join(left_out)}." if left_out else "",
        ]
    )
