"""The tree against greedy buying by the same criterion on the small bundled campaigns, seed by seed.

The variable SEEDS in the environment sets a smaller study.
"""

import os

import numpy as np

from benchmarks.study import Trial, ratio, ratios, run_all
from campaigns.catalogue import locate
from engine.record.settings import Settings

FIRST_SEED, MEMBERS = 2_000, 400
CAMPAIGNS = ("range_finding", "pathway", "cep", "drug_chain", "pharmacokinetics", "promoter", "signalling")


def measure(quick: bool) -> str:
    seeds = range(FIRST_SEED, FIRST_SEED + (1 if quick else int(os.environ.get("SEEDS", 24))))
    campaigns = CAMPAIGNS[: 2 if quick else None]
    found = run_all(
        {
            (name, policy): [
                Trial(locate(name), Settings(seed, version_space=MEMBERS, policy=policy)) for seed in seeds
            ]
            for name in campaigns
            for policy in ("greedy", "mcts")
        }
    )

    def row(name: str) -> str:
        greedy, tree = found[name, "greedy"], found[name, "mcts"]
        spreads = ratio(*([outcome.spread for outcome in each] for each in (greedy, tree)))
        pairs = list(zip(greedy, tree, strict=True))
        first = np.mean([one.bought[:1] != other.bought[:1] for one, other in pairs])
        whole = np.mean([sorted(one.bought) != sorted(other.bought) for one, other in pairs])
        return f"| {name} | {ratios(greedy, tree)} | {spreads} | {first:.0%} | {whole:.0%} |"

    rows = "\n".join(map(row, campaigns))
    return f"""## The tree against greedy buying

Greedy buying's errors over the tree's, on {len(seeds)} paired seeds with {MEMBERS} members (geometric means with 95%
intervals). Above 1 the tree wins; an interval that holds 1 is a tie. The members' spread is the D_param to expect.

| Campaign | D_param | D_pred | The members' spread | First purchase differs | Any purchase differs |
|---|---|---|---|---|---|
{rows}
"""  # noqa: E501
