"""eden run"""

import json
import shlex
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from campaigns.catalogue import locate, names
from edentui.cli.attach import ascii_option, has_terminal
from edentui.cli.runs import RUNS, say
from edentui.cli.status import status_of
from edentui.cli.steer import check_scheduler, scheduler_option
from engine.errors import InputError
from engine.link.protocol import Continue, EngineError, Set
from engine.loop.signals import interrupt_on_signals
from engine.record.changes import CHOICES, check_settings
from engine.record.lock import Lock
from engine.record.result import result_of
from engine.record.run import RunDirectory
from engine.record.settings import Settings
from engine.workers.cores import usable_cores

_SETTINGS = {
    "seed": "Makes the campaign repeatable. Default: a new one, which is recorded.",
    "workers": "Default: the cores that this process may use.",
    "horizon": "Experiments to look ahead.",
    "walks": "Tree walks in a search. Default: by the model's cost.",
    "version_space": "Members of the version space. Default: by the model's cost.",
    "step_budget": "The most that a searched sequence may cost. Default: all that is left.",
    "threshold": "λ: how much worse than the best fit a member may be.",
    "reward": "What the search aims at.",
    "tree_policy": "How a walk picks its way.",
    "recommend": "Which first step is proposed.",
    "batch": "Experiments in flight at once.",
    "policy": "The tree search, or a baseline.",
    "least_gain": "Propose no more once all the money left would remove less than this share of the errors.",
}


def _setting_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, purpose in reversed(_SETTINGS.items()):
        default = "" if "Default" in purpose else f" Default: {getattr(Settings, name)}."
        kind: Any = {"type": click.Choice(CHOICES[name], False)} if name in CHOICES else {"metavar": "N"}
        command = click.option(f"--{name.replace('_', '-')}", help=purpose + default, **kind)(command)
    return command


def _complete_campaign(ctx: click.Context, param: click.Parameter, typed: str) -> list[Any]:
    known = [name for name in (*names(), *map(str, Path().glob("*.toml"))) if name.startswith(typed)]
    return known or [CompletionItem(typed, type="file")]


@click.command()
@click.argument("campaign", shell_complete=_complete_campaign)
@click.option(
    "--dir", "path", metavar="RUN", type=click.Path(path_type=Path), help="Default: a new one in ./runs."
)
@click.option("--no-ui", is_flag=True, help="Run in the foreground to the end.")
@click.option("--detach", is_flag=True, help="Start in the background and return.")
@click.option(
    "--json", "as_json", is_flag=True, help="Print the result (with --detach, the status) on stdout."
)
@click.option(
    "--approve/--no-approve", default=None, help="Ask before each purchase. A real lab always asks."
)
@_setting_options
@scheduler_option
@ascii_option
def run(
    campaign: str,
    path: Path | None,
    no_ui: bool,
    detach: bool,
    as_json: bool,
    scheduler: str | None,
    plain: bool,
    **options: Any,
) -> None:
    """Start CAMPAIGN, a file or a bundled name, and open the dashboard on it.

    The same command on an existing --dir continues that run. Without a terminal it acts as --no-ui.
    """
    if no_ui and detach:
        raise InputError("Give either --no-ui or --detach.")
    settings = check_settings({name: value for name, value in options.items() if value is not None})
    directory, lock = _open(locate(campaign), path, settings, scheduler)
    state, foreground = directory.state(), not detach and (no_ui or as_json or not has_terminal())
    if state.ended:
        way_on = "`eden resume`" if state.stopping else "`eden budget`"
        say(f"It has already {state.phase}; {way_on} takes it further.")
    elif foreground:
        _run_here(directory, lock, settings, scheduler)
    else:
        if lock:
            lock.release()
        _run_in_background(directory, settings, scheduler)
    if foreground:
        _print_result(directory, as_json)
    elif detach:
        say(f"To watch it: eden attach {shlex.quote(str(directory.path))}")
        click.echo(
            json.dumps(status_of(directory, directory.snapshot()), indent=2) if as_json else directory.path
        )
    else:
        from edentui.dashboard import open_dashboard

        open_dashboard(directory.path, ascii=plain)


def _open(
    file: Path, path: Path | None, settings: dict[str, Any], scheduler: str | None
) -> tuple[RunDirectory, Lock | None]:
    name = file.absolute().parent.name if file.stem == "campaign" else file.stem
    say(f"Loading {name}")  # before the slow imports
    from engine.desk.begin import begin_locked, check_start
    from engine.problem.campaign import load_campaign

    campaign = load_campaign(file)
    if settings.get("approve") is False and not campaign.simulated:
        raise InputError("A real lab always asks for approval.")
    check_start(campaign)
    for note in campaign.notes:
        say(note)
    check_scheduler(scheduler)
    directory, lock = begin_locked(
        path or _new_directory(name), campaign, settings, campaign.simulated is not None
    )
    say(f"The run is in {directory.path}")
    workers = settings.get("workers", directory.state().settings.workers)
    if workers > usable_cores() and not scheduler:
        say(f"Its {workers} workers share {usable_cores()} usable cores here; --workers changes that.")
    return directory, lock


def _new_directory(name: str) -> Path:
    RUNS.mkdir(exist_ok=True)
    for number in count(1):
        path = RUNS / (name if number == 1 else f"{name}-{number}")
        with suppress(FileExistsError):
            path.mkdir(0o700)
            break
    return path


def _run_here(
    directory: RunDirectory, lock: Lock | None, settings: dict[str, Any], scheduler: str | None
) -> None:
    from edentui.terminal.headless import Reporter
    from engine.desk.handlers import handle
    from engine.desk.held import hold
    from engine.loop.loop import Loop
    from engine.loop.rounds import Rounds
    from engine.loop.server import Server
    from engine.record.reports import Progress

    def report(progress: Progress | None) -> None:
        server.report(progress)
        if progress:
            reporter.progress(progress)

    try:
        with hold(directory, lock=lock) as held, Reporter(directory) as reporter:
            held.listeners.append(reporter.follow)
            handle(held, Continue(settings))
            reporter.follow(held.state)
            with closing(Rounds(scheduler)) as rounds, Server(held).running() as server:
                loop = Loop(held, rounds, report)
                interrupt_on_signals(loop.interrupt)
                loop.run(lambda state: state.ended)
    except KeyboardInterrupt:
        where = shlex.quote(str(directory.path))
        raise EngineError(f"Interrupted. To go on, give --dir {where}, or `eden resume {where}`.") from None


def _run_in_background(directory: RunDirectory, settings: dict[str, Any], scheduler: str | None) -> None:
    from engine.link.client import send

    engine = directory.engine()
    if engine is None or engine.socket is None:  # without a socket it may only be passing through
        send(directory, Continue(settings), scheduler)
        return
    say(f"It is already being run by {engine}." + " Its scheduler stays as it is." * bool(scheduler))
    current = directory.state().settings
    if changes := {name: value for name, value in settings.items() if getattr(current, name) != value}:
        say(send(directory, Set(changes)).message)


def _print_result(directory: RunDirectory, as_json: bool) -> None:
    from edentui.terminal.headless import print_closing

    print_closing(directory)
    if as_json:
        click.echo(json.dumps(result_of(directory, directory.state()), indent=2))
