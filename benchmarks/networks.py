"""Gene networks in the manner of DREAM7, of any size, each with its own wiring and truth."""

import json
from pathlib import Path

import numpy as np

CREDITS_PER_GENE = 1_000
_FUNCTIONS = """\
function act(p, Kd, h)
  (p / Kd)^h / (1 + (p / Kd)^h)
end

function rep(p, Kd, h)
  1 / (1 + (p / Kd)^h)
end
"""
_PRIORS_AND_NOISE = """\
[parameters]
"pro*" = { bounds = [0.01, 100], median = 1, log10_sd = 1 }
"rbs*" = { bounds = [0.01, 100], median = 1, log10_sd = 1 }
"deg*" = { bounds = [0.01, 100], median = 1, log10_sd = 1 }
"r*_Kd" = { bounds = [0.01, 100], median = 1, log10_sd = 1 }
"r*_h" = { bounds = [1, 10], median = 2, log10_sd = 0.3 }

[noise]
absolute = 0.1
relative = 0.2
floor = 0
"""


def write_network(folder: Path, genes: int, seed: int) -> Path:
    """Writes a model and its campaign, and returns the campaign file.

    Each gene has five unknowns: its promoter, ribosome site and protein decay, and the Kd and Hill
    coefficient of the one other gene that regulates it. Prices and noise are DREAM7's.
    """
    if genes < 3:
        raise ValueError("a network needs at least three genes")
    rng = np.random.default_rng(seed)
    regulators = (np.arange(genes) + rng.integers(1, genes, genes)) % genes
    kinds = rng.choice(["act", "rep"], genes)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.ant").write_text(_model(regulators, kinds))
    path = folder / "campaign.toml"
    budget = CREDITS_PER_GENE * genes
    header = f'title = "Network {seed} of {genes} genes"\nmodel = "model.ant"\nbudget = {budget}\n'
    sections = [header, _PRIORS_AND_NOISE, _menu(genes), _prediction(genes, rng), _lab(regulators, rng)]
    path.write_text("\n".join(sections))
    return path


def _model(regulators: np.ndarray, kinds: np.ndarray) -> str:
    lines = [_FUNCTIONS, "model network"]
    for i, (regulator, kind) in enumerate(zip(regulators + 1, kinds, strict=True), 1):
        lines += [
            f"  mRNA{i}' = gene{i} * pro{i} * {kind}(p{regulator}, r{i}_Kd, r{i}_h) - decay{i} * mRNA{i}",
            f"  p{i}' = ribosome{i} * rbs{i} * mRNA{i} - deg{i} * p{i}",
            f"  mRNA{i} = 0; p{i} = 1; gene{i} = 1; decay{i} = 1; ribosome{i} = 1",
            f"  pro{i} = 1; rbs{i} = 1; deg{i} = 1; r{i}_Kd = 1; r{i}_h = 2",
        ]
    return "\n".join([*lines, "end\n"])


def _all(prefix: str, genes: int) -> str:
    return json.dumps([f"{prefix}{i}" for i in range(1, genes + 1)])


def _menu(genes: int) -> str:
    perturbations = ["[perturbations]", "wild_type = { price = 0 }"]
    assays = ["[assays]"]
    for i in range(1, genes + 1):
        perturbations += [
            f"delete{i} = {{ price = 800, set = {{ gene{i} = 0, ribosome{i} = 0 }} }}",
            f"siRNA{i} = {{ price = 350, scale = {{ decay{i} = 10 }} }}",
            f"weak_rbs{i} = {{ price = 450, scale = {{ ribosome{i} = 0.1 }} }}",
        ]
        assays.append(f'gel_shift{i} = {{ price = 1600, reveal = ["r{i}_Kd", "r{i}_h"] }}')
    mrnas, proteins = _all("mRNA", genes), _all("p", genes)
    assays += [
        f"microarray_low = {{ price = 500, observe = {mrnas}, times = {{ stop = 100, step = 4 }} }}",
        f"microarray_high = {{ price = 1000, observe = {mrnas}, times = {{ stop = 100, step = 2 }} }}",
        f"fluorescence = {{ price = 400, observe = {proteins}, choose = 2, "
        "times = { stop = 100, step = 1 } }",
    ]
    return "\n".join([*perturbations, "", *assays, ""])


def _prediction(genes: int, rng: np.random.Generator) -> str:
    """Three proteins, with the regulation of one changed and the other two overexpressed."""
    a, b, c = rng.choice(genes, 3, replace=False) + 1
    return (
        f"[predictions.challenge]\nscale = {{ r{a}_Kd = 0.1, rbs{b} = 2, rbs{c} = 10 }}\n"
        f'observe = ["p{a}", "p{b}", "p{c}"]\ntimes = {{ start = 5, stop = 19.5, step = 0.5 }}\n'
    )


def _lab(regulators: np.ndarray, rng: np.random.Generator) -> str:
    genes = len(regulators)

    def between(low: float, high: float) -> np.ndarray:
        return low * (high / low) ** rng.random(genes)

    pro, rbs, deg = between(0.5, 5), between(0.5, 5), between(0.1, 1)
    # A Kd somewhat under its regulator's highest level keeps most regulations at work.
    kd = np.clip((pro * rbs / deg)[regulators] * between(0.05, 0.5), 0.02, 50)
    truth = {"pro{}": pro, "rbs{}": rbs, "deg{}": deg, "r{}_Kd": kd, "r{}_h": between(1.2, 4)}
    lines = [
        f"{name.format(i)} = {value:.4g}"
        for name, values in truth.items()
        for i, value in enumerate(values, 1)
    ]
    start = (
        f'perturbation = "wild_type"\nobserve = {_all("mRNA", genes)}\ntimes = {{ stop = 100, step = 6 }}\n'
    )
    return "\n".join(["[[simulated_lab.start]]", start, "[simulated_lab.truth]", *lines, ""])
