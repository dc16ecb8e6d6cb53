"""The tree against greedy buying by the same criterion on the small bundled campaigns, seed by seed.

`benchmarks.study` says how to shrink or resume it.
"""

from operator import attrgetter

import numpy as np

from benchmarks.study import Outcome, Trial, ratio, ratios, run_all, seed_count
from campaigns.catalogue import locate
from engine.design.criteria.aim import PREDICTION_WEIGHT
from engine.record.settings import Settings

FIRST_SEED, MEMBERS = 2_000, 400
CAMPAIGNS = ("range_finding", "pathway", "cep", "drug_chain", "pharmacokinetics", "promoter", "signalling")


def _aimed_at(outcome: Outcome) -> float:
    """What the default reward makes small, on the scale of one error."""
    both = outcome.spread * (outcome.spread_pred or outcome.spread) ** PREDICTION_WEIGHT
    return both ** (1 / (1 + PREDICTION_WEIGHT))


def measure(quick: bool) -> str:
    seeds = range(FIRST_SEED, FIRST_SEED + seed_count(24, quick))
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

    if not (done := min(map(len, found.values()))):
        raise SystemExit("No seed is done yet.")

    def row(name: str) -> str:
        greedy, tree = found[name, "greedy"][:done], found[name, "mcts"][:done]
        expected = " | ".join(
            ratio(*(list(map(error, each)) for each in (greedy, tree)))
            for error in (attrgetter("spread"), attrgetter("spread_pred"), _aimed_at)
        )
        pairs = list(zip(greedy, tree, strict=True))
        first = np.mean([one.bought[:1] != other.bought[:1] for one, other in pairs])
        whole = np.mean([sorted(one.bought) != sorted(other.bought) for one, other in pairs])
        return f"| {name} | {ratios(greedy, tree)} | {expected} | {first:.0%} | {whole:.0%} |"

    rows = "\n".join(map(row, campaigns))
    return f"""## The tree against greedy buying

Greedy buying's errors over the tree's, on {done} paired seeds with {MEMBERS} members (geometric means with 95%
intervals). Above 1 the tree wins; an interval that holds 1 is a tie. The expected errors are the members' spreads at the end, which
have less luck in them. "Both" is their geometric mean with the reward's weights, which is what both policies aim at.

| Campaign | D_param | D_pred | Expected D_param | Expected D_pred | Both | First purchase differs | Any purchase differs |
|---|---|---|---|---|---|---|---|
{rows}

The true n of `range_finding` is the middle of its prior, so there a policy that learns nothing has a small realised error.
"""  # noqa: E501
