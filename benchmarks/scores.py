"""DREAM7's scores over many seeds at the default settings, beside the baselines, and on truths and networks
that are not its own. It takes hours; `benchmarks.study` says how to shrink, stop and resume it."""

import tempfile
from pathlib import Path

from benchmarks.networks import write_network
from benchmarks.study import Trial, coverage, medians, ratios, run_all, seed_count
from campaigns.catalogue import locate
from engine.record.settings import Settings

FIRST_SEED = 1_000


def measure(quick: bool) -> str:
    seeds = seed_count(48, quick)
    baselines, others, dream7 = seeds // 2, seeds // 6, locate("dream7")

    def settings(number: int, policy: str) -> Settings:
        return Settings(seed=FIRST_SEED + number, policy=policy, version_space=200 if quick else None)

    with tempfile.TemporaryDirectory() as folder:
        networks = [write_network(Path(folder) / str(k), 6, FIRST_SEED + k) for k in range(others)]
        counts = {"mcts": seeds, "greedy": baselines, "random": baselines}
        groups = {
            policy: [Trial(dream7, settings(k, policy)) for k in range(n)] for policy, n in counts.items()
        }
        for policy in ("mcts", "random"):
            groups[f"truths {policy}"] = [Trial(dream7, settings(k, policy), 0.5) for k in range(others)]
            groups[f"networks {policy}"] = [
                Trial(path, settings(k, policy)) for k, path in enumerate(networks)
            ]
        # The target is the tree's, so its seeds come first.
        found = run_all({"mcts": groups.pop("mcts")}) | run_all(groups)
    others = min(
        len(found[f"{kind} {policy}"]) for kind in ("truths", "networks") for policy in ("mcts", "random")
    )

    titles = {"mcts": "Tree", "greedy": "Greedy gain per credit", "random": "Random"}
    rows = "\n".join(
        f"| {title} | {len(own)} | {medians(own)} | {coverage(own)} |"
        for policy, title in titles.items()
        if (own := found[policy])
    )
    text = f"""## Scores on DREAM7

Medians with 95% bootstrap intervals, at the default settings, on seeds from {FIRST_SEED}.

| Policy | Seeds | D_param | D_pred | 90% intervals hold |
|---|---|---|---|---|
{rows}
| Target | 48 | 0.030 | 0.0028 | 85–95% |
| The paper's one run | 1 | 0.0371 | 0.0016 | |
| The challenge's winner | 1 | 0.0229 | 0.0024 | |

The published runs are not strictly comparable: the prior is ours, the start-up data are simulated, and prices
and time grids come from the R package pauwels2014 and the DREAM6 winners' write-up, not from the organisers.
"""
    if not others:
        return text
    moved, generated = (
        ratios(found[f"{kind} random"][:others], found[f"{kind} mcts"]) for kind in ("truths", "networks")
    )
    return f"""{text}
Errors of random buying over the tree's, seed by seed (geometric means with 95% intervals):

| On | D_param | D_pred |
|---|---|---|
| {others} truths moved by up to ±0.5 decades | {moved} |
| {others} generated networks of six genes | {generated} |
"""
