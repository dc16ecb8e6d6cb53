"""eden profile"""

import json

import click

from edentui.cli.runs import run_or_none
from edentui.cli.steer import scheduler_option, workers_option
from engine.workers.cores import usable_cores


@click.command()
@click.argument("source", metavar="RUN|CAMPAIGN|PETAB.yaml")
@click.argument("names", nargs=-1)
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="Of the fit, unless a run has one. Default: 0."
)
@workers_option
@click.option("--model", metavar="NAME", help="Among rivals. Default: the most probable.")
@scheduler_option
@click.option(
    "--json", "as_json", is_flag=True, help="Print values, nllh and interval95 by unknown on stdout."
)
def profile(
    source: str,
    names: tuple[str, ...],
    seed: int,
    workers: int | None,
    model: str | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Give the profile likelihood and the 95% confidence interval of the NAMES, or of every unknown.

    A run's profiles are kept for its report.
    """
    from edentui.api.likelihood import load_posteriors
    from edentui.terminal.headless import Reporter, print_profiles
    from engine.loop.profiling import profile_data, profile_run
    from engine.record.result import strict
    from engine.record.settings import Settings
    from engine.rivals.learning import learn_rivals
    from engine.workers.executor import Work
    from engine.workers.pool import open_executor

    run = run_or_none(source)
    posteriors, rivalry = ({}, None) if run else load_posteriors(source, seed, model)
    with Reporter() as reporter, open_executor(workers or usable_cores(), scheduler) as executor:
        work = Work(executor, reporter.progress)
        if run:
            found = profile_run(run, names, work, model)
            if len((fit := run.state().fits[-1]).beliefs) > 1:
                reporter.say(f"These are the profiles of the model {model or fit.leading_model}.")
        else:
            posterior = next(iter(posteriors.values()))
            if len(posteriors) > 1:
                leader = learn_rivals(posteriors, rivalry, {}, Settings(), (seed,), work)[0]
                posterior = leader.posterior
                reporter.say(f"These are the profiles of the model {leader.name}.")
            found = profile_data(posterior, names, seed, work)
    print_profiles(found)
    if as_json:
        click.echo(json.dumps(strict(found)))
