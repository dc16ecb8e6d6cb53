"""eden fit: estimation alone."""

import json
from typing import Any

import click

from edentui.cli.steer import scheduler_option, workers_option
from engine.errors import InputError
from engine.workers.cores import usable_cores


@click.command()
@click.argument("source", metavar="PETAB.yaml|CAMPAIGN")
@click.option(
    "--seconds", type=click.FloatRange(0, 1e9, min_open=True), help="Default: until it stops gaining."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Default: 0.")
@workers_option
@click.option("--model", metavar="NAME", help="Fit this rival alone. Default: fit and compare them all.")
@scheduler_option
@click.option("--json", "as_json", is_flag=True, help="Print the fit and its diagnostics on stdout.")
def fit(
    source: str,
    seconds: float | None,
    seed: int,
    workers: int | None,
    model: str | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Find the parameters that best fit the data of a PEtab problem or a campaign, with 90% intervals."""
    from edentui.api.likelihood import load_posteriors
    from edentui.terminal.headless import Reporter, print_estimates
    from engine.fit.estimation import estimate
    from engine.record.result import fit_results, strict
    from engine.rivals.estimation import estimate_rivals
    from engine.workers.executor import Work
    from engine.workers.pool import open_executor

    posteriors, rivalry = load_posteriors(source, seed, model)
    if len(posteriors) > 1 and seconds:
        raise InputError(
            "--seconds cannot go with rival models: their evidence needs whole fits. Add --model."
        )
    with Reporter() as reporter, open_executor(workers or usable_cores(), scheduler) as executor:
        work = Work(executor, reporter.progress)
        if rivalry and not seconds:
            found = estimate_rivals(posteriors, rivalry, seed, work)
        else:
            found = estimate(next(iter(posteriors.values())), seed, work, seconds)
        reporter.say(f"Negative log-likelihood at the best fit: {found.nllh:.10g}")
        if found.summary is None:
            reporter.say(
                f"No intervals: they need about {found.sampling_seconds:.0f} s. Allow more --seconds."
            )
            for name, value in found.best_fit.items():
                reporter.say(f"{name} = {value:.6g}")
    answer: dict[str, Any] = {"nllh": found.nllh, "estimate": found.best_fit, "best_fit": found.best_fit}
    answer |= {"interval90": None, "diagnostics": None, "log_evidence": None, "outliers": found.outliers}
    if found.summary:
        print_estimates(found.summary)
        answer |= {**fit_results(found.summary), "notes": found.summary["notes"]}
    if as_json:
        click.echo(json.dumps(strict(answer)))
