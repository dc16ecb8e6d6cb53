"""Whole campaigns on oscillating, bistable and ultrasensitive networks, with truths drawn from the prior."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.exact_designs import by_decile
from benchmarks.study import Trial, coverage, ratio, run_all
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
    seeds, groups = range(FIRST_SEED, FIRST_SEED + (1 if quick else 12)), {}
    with tempfile.TemporaryDirectory() as folder:
        for network in NETWORKS:
            trials = [
                Trial(
                    write_campaign(Path(folder, network, str(seed)), network, seed),
                    Settings(seed, version_space=MEMBERS),
                )
                for seed in seeds
            ]
            groups[network, "tree"] = trials
            groups[network, "Fisher"] = [replace(trial, by_fisher=True) for trial in trials]
        found = run_all(groups)
    for policy in ("tree", "Fisher"):
        found["all", policy] = [outcome for network in NETWORKS for outcome in found[network, policy]]

    def row(network: str) -> str:
        ours, theirs = found[network, "tree"], found[network, "Fisher"]
        cells = (
            ratio([o.scores[0] for o in ours], [o.scores[0] for o in theirs]),
            ratio([o.spread for o in ours], [o.spread for o in theirs]),
        )
        return f"| {network} | {' | '.join(cells)} | {coverage(ours)} |"

    rows, gains = "\n".join(map(row, [*NETWORKS, "all"])), [g for o in found["all", "tree"] for g in o.gains]
    return f"""## Designs on nonlinear networks

Networks with 6 to 9 unknowns, {PURCHASES} purchases, {MEMBERS} members and {len(seeds)} truths each from the prior. The tree's
errors are divided by those of greedy buying by the Fisher value, with the same sampler, truth by truth (geometric
means with 95% intervals; target 0.5 or less). The members' spread is the error to expect, and has less luck in it.

| Network | D_param | The members' spread | 90% intervals hold |
|---|---|---|---|
{rows}

The gain shown against the share of the members' spread that then went, over the tree's {len(gains)} purchases:

{by_decile(gains, "Realised")}
"""  # noqa: E501
