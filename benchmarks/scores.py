"""DREAM7's scores over many seeds, beside the baselines, and on truths and networks that are not its own."""

import tempfile
from pathlib import Path

from benchmarks.networks import write_network
from benchmarks.study import Trial, coverage, medians, ratios, run_all
from campaigns.catalogue import locate
from engine.record.settings import Settings

FIRST_SEED = 1_000
MEMBERS, WALKS = 600, 500


def _settings(number: int, **others: object) -> Settings:
    return Settings(seed=FIRST_SEED + number, version_space=MEMBERS, walks=WALKS, **others)


def measure(quick: bool) -> str:
    seeds, baselines, others = (2, 2, 2) if quick else (48, 24, 8)
    dream7 = locate("dream7")
    with tempfile.TemporaryDirectory() as folder:
        networks = [write_network(Path(folder) / str(k), 6, FIRST_SEED + k) for k in range(others)]
        groups = {
            "mcts": [Trial(dream7, _settings(k)) for k in range(seeds)],
            "batch": [Trial(dream7, _settings(k, batch=3)) for k in range(others)],
        }
        for policy in ("greedy", "random"):
            groups[policy] = [Trial(dream7, _settings(k, policy=policy)) for k in range(baselines)]
        for policy in ("mcts", "random"):
            groups[f"truths {policy}"] = [
                Trial(dream7, _settings(k, policy=policy), 0.5) for k in range(others)
            ]
            groups[f"networks {policy}"] = [
                Trial(path, _settings(k, policy=policy)) for k, path in enumerate(networks)
            ]
        found = run_all(groups)

    def row(title: str, key: str) -> str:
        own = found[key]
        return f"| {title} | {len(own)} | {medians(own)} | {coverage(own)} |"

    def gain(title: str, kind: str) -> str:
        own = found[f"{kind} mcts"]
        return f"| {title} | {ratios(found[f'{kind} random'], own)} | 1.2 and 5 or more | {coverage(own)} |"

    return f"""## Scores on DREAM7

Medians with 95% bootstrap intervals, on seeds from {FIRST_SEED}, with {MEMBERS:,} members and {WALKS:,} walks so
that the study takes minutes.

| Policy | Seeds | D_param | D_pred | 90% intervals hold |
|---|---|---|---|---|
{row("Look-ahead", "mcts")}
{row("Greedy gain per credit", "greedy")}
{row("Random", "random")}
| Target | 48 | 0.0371 | 0.0035 | 85–95% |
| The paper's one run | 1 | 0.0371 | 0.0016 | |
| The challenge's winner | 1 | 0.0229 | 0.0024 | |

The published runs are not strictly comparable: the prior is ours, the start-up data are simulated, and prices
and time grids come from the R package pauwels2014 and the DREAM6 winners' write-up, not from the organisers.

Ratios of errors, seed by seed (geometric means with 95% intervals):

| Ratio | D_param | D_pred | Target | 90% intervals hold |
|---|---|---|---|---|
| Greedy / look-ahead | {ratios(found["greedy"], found["mcts"])} | 1 or more | |
| `--batch 3` / one at a time | {ratios(found["batch"], found["mcts"])} | 1.25 or less | {coverage(found["batch"])} |
{gain(f"Random / look-ahead, {others} truths moved by up to ±0.5 decades", "truths")}
{gain(f"Random / look-ahead, {others} generated networks of six genes", "networks")}
"""  # noqa: E501
