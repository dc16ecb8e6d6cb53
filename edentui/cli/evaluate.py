"""eden evaluate: a PEtab problem's likelihood at its nominal values."""

import json
import math
from pathlib import Path

import click


@click.command()
@click.argument("problem", metavar="PETAB.yaml", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with each prior and simulated value.")
def evaluate(problem: Path, as_json: bool) -> None:
    """Evaluate a PEtab problem at the nominal values of its parameter table."""
    from engine.exchange.evaluate import evaluate_nominal
    from engine.problem.petab.load import load_petab

    found = evaluate_nominal(load_petab(problem))
    log_prior = sum(found.log_prior.values())
    if not as_json:
        click.echo(f"llh        {found.llh:.10g}\nchi2       {found.chi2:.10g}\nlog_prior  {log_prior:.10g}")
        return
    answer = {
        "llh": found.llh,
        "chi2": _finite(found.chi2),
        "log_prior": {name: _finite(value) for name, value in found.log_prior.items()},
        "unnorm_log_posterior": _finite(found.llh + log_prior),
        "simulations": found.simulations.tolist(),
    }
    click.echo(json.dumps(answer))


def _finite(value: float) -> float | None:
    """JSON has no infinity."""
    return value if math.isfinite(value) else None
