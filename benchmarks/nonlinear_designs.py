"""Whole campaigns on oscillating, bistable and ultrasensitive networks, with truths drawn from the prior.

`benchmarks.study` says how to shrink or resume it, and how to compare with version 0.1.0.
"""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.exact_designs import by_decile
from benchmarks.study import Trial, coverage, ratio, run_all, seed_count
from engine.record.settings import Settings

FIRST_SEED, MEMBERS, PURCHASES = 3_000, 400, 4


def _perturbations(name: str, values) -> str:
    return "\n".join(
        f"{name}{k} = {{ price = 0, set.{name} = {value:.3g} }}" for k, value in enumerate(values)
    )


def _assays(observables: str, schedules: dict[str, list[float]]) -> str:
    return "\n".join(
        f"{name} = {{ price = 1, observe = {list(observables)}, choose = 1, times = {times} }}"
        for name, times in schedules.items()
    )


# The model, the bounds of its unknowns, and the perturbations and assays.
NETWORKS = {
    "repressilator": (
        "A' = a1 / (1 + C^n) - d1 * A; B' = a2 / (1 + A^n) - d2 * B; C' = a3 / (1 + B^n) - d3 * C\n"
        "A = 1; B = 0; C = 0",
        {"a1": (3, 30), "a2": (3, 30), "a3": (3, 30), "d1": (0.3, 1.5), "d2": (0.3, 1.5), "d3": (0.3, 1.5)}
        | {"n": (3, 6)},
        _perturbations("A", [1, 20]),
        _assays("ABC", {f"from{t}": [t + step for step in (0, 1, 2, 3)] for t in (1, 6, 20, 60)}),
    ),
    "toggle switch": (
        "U' = a1 / (1 + V^n1) - U; V' = a2 / (1 + (U / (1 + I / K)^2)^n2) - d * V; U = 10; V = 0; I = 0",
        {"a1": (5, 30), "a2": (5, 30), "n1": (2, 4), "n2": (2, 4), "K": (0.01, 10), "d": (0.3, 1.5)},
        _perturbations("I", np.logspace(-2, 1.5, 8)),
        _assays("UV", {"early": [1, 2, 4], "late": [10, 20, 40]}),
    ),
    "ultrasensitive cascade": (
        "X' = v1 * (S^n1 / (K1^n1 + S^n1) - X); Y' = v2 * (X^n2 / (K2^n2 + X^n2) - Y)\n"
        "Z' = v3 * (Y^n3 / (K3^n3 + Y^n3) - Z); X = 0.001; Y = 0.001; Z = 0.001; S = 1",
        {"K1": (0.03, 30), "K2": (0.1, 0.7), "K3": (0.1, 0.7)}
        | {f"n{k}": (2, 8) for k in (1, 2, 3)}
        | {f"v{k}": (0.2, 3) for k in (1, 2, 3)},
        _perturbations("S", np.logspace(-1.5, 2, 8)),
        _assays("XYZ", {"course": [0.5, 1, 2, 4, 8, 16]}),
    ),
}


def write_campaign(folder: Path, network: str, seed: int) -> Path:
    model, bounds, perturbations, assays = NETWORKS[network]
    rng = np.random.default_rng(seed)
    truth = {name: float(np.exp(rng.uniform(*np.log(ends)))) for name, ends in bounds.items()}
    lines = [
        f'model = "model.ant"\nbudget = {PURCHASES}\nnoise = {{ absolute = 0.02, relative = 0.05 }}',
        "[parameters]", *(f"{name}.bounds = {list(ends)}" for name, ends in bounds.items()),
        "[perturbations]", perturbations, "[assays]", assays,
        "[simulated_lab.truth]", *(f"{name} = {value}" for name, value in truth.items()),
    ]  # fmt: skip
    folder.mkdir(parents=True)
    (folder / "model.ant").write_text(
        "\n".join([model, *(f"{name} = {ends[0]}" for name, ends in bounds.items())])
    )
    (folder / "campaign.toml").write_text("\n".join(lines))
    return folder / "campaign.toml"


def measure(quick: bool) -> str:
    seeds, groups = range(FIRST_SEED, FIRST_SEED + seed_count(24, quick)), {}
    buyers = ["search", "Fisher", "truth", *["release"] * ("RELEASE" in os.environ)]
    with tempfile.TemporaryDirectory() as folder:
        for network in NETWORKS:
            trials = [
                Trial(
                    write_campaign(Path(folder, network, str(seed)), network, seed),
                    Settings(seed, version_space=MEMBERS),
                )
                for seed in seeds
            ]
            groups |= {
                (network, buyer): [replace(trial, buyer=buyer) for trial in trials] for buyer in buyers
            }
        found = run_all(groups)
    if not (done := min(map(len, found.values()))):
        raise SystemExit("No seed is done yet.")
    found = {key: outcomes[:done] for key, outcomes in found.items()}
    for buyer in buyers:
        found["all", buyer] = [outcome for network in NETWORKS for outcome in found[network, buyer]]

    def row(network: str) -> str:
        errors = {buyer: [o.scores[0] for o in found[network, buyer]] for buyer in buyers}
        spreads = {buyer: [o.spread for o in found[network, buyer]] for buyer in buyers}
        cells = (
            ratio(errors["search"], errors["release"]) if "release" in buyers else "not measured",
            ratio(errors["search"], errors["Fisher"]),
            ratio(spreads["search"], spreads["Fisher"]),
            ratio(spreads["truth"], spreads["Fisher"]),
        )
        return f"| {network} | {' | '.join(cells)} | {coverage(found[network, 'search'])} |"

    rows, gains = (
        "\n".join(map(row, [*NETWORKS, "all"])),
        [g for o in found["all", "search"] for g in o.gains],
    )
    return f"""## Designs on nonlinear networks

Networks with 6 to 9 unknowns, {PURCHASES} purchases, {MEMBERS} members and {done} truths each from the prior. The tree's errors are divided,
truth by truth, by those of version 0.1.0 (`RELEASE` names its folder) and of greedy buying by the Fisher value with today's sampler
(geometric means with 95% intervals; target 0.5 or less). The members' spread is the error to expect, and has less luck in it.
To show what there is to gain, the last ratio is that of a buyer who knows the truth, and takes the set with the least linear error there.

| Network | D_param, over 0.1.0's | D_param, over Fisher's | Spread, over Fisher's | Spread knowing the truth, over Fisher's | 90% intervals hold |
|---|---|---|---|---|---|
{rows}

The gain shown against the share of the members' spread that then went, over the tree's {len(gains)} purchases:

{by_decile(gains, "Realised")}
"""  # noqa: E501
