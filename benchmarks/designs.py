"""The look-ahead against greedy and random buying on the small campaigns, seed by seed."""

from pathlib import Path

from benchmarks.study import Trial, coverage, ratios, run_all
from campaigns.catalogue import locate, names
from engine.record.settings import POLICIES, Settings

FIRST_SEED = 2_000
MEMBERS, WALKS = 400, 500
BOEHM = Path(__file__).parent / "menus" / "boehm.toml"


def measure(quick: bool) -> str:
    seeds = range(FIRST_SEED, FIRST_SEED + (2 if quick else 24))
    campaigns = {name: locate(name) for name in names() if name != "dream7"} | {"Boehm blots": BOEHM}
    found = run_all(
        {
            (name, policy): [
                Trial(path, Settings(seed, walks=WALKS, version_space=MEMBERS, policy=policy))
                for seed in seeds
            ]
            for name, path in campaigns.items()
            for policy in POLICIES
        }
    )

    def table(baseline: str) -> str:
        rows = []
        for name in campaigns:
            pair = found[name, baseline], found[name, "mcts"]
            rows.append(f"| {name} | {ratios(*pair)} |")
        head = f"| {baseline.title()} / look-ahead | D_param | D_pred |"
        return "\n".join([head, "|---|---|---|", *rows])

    held = ", ".join(f"{name} {coverage(found[name, 'mcts'])}" for name in campaigns)
    return f"""## Designs on the other campaigns

Ratios of errors over {len(seeds)} paired seeds (geometric means with 95% intervals), with
{MEMBERS:,} members and {WALKS:,} walks. Above 1 the look-ahead wins; an interval that holds 1 is a tie.

{table("greedy")}

{table("random")}

The look-ahead's 90% intervals hold these shares of the true values (target 80–97%): {held}.
"""
