"""Finding the run that a command means, and completing names in the shell."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from engine.errors import InputError
from engine.record.run import MARKER, RunDirectory
from engine.record.state import RunState

if TYPE_CHECKING:
    from engine.link.protocol import ClientRequest

RUNS = Path("runs")
Completer = Callable[[click.Context, click.Parameter, str], list[Any]]


def find_runs() -> list[Path]:
    """In ./runs, or directly under the working directory."""
    found = []
    for parent in (RUNS, Path()):
        with suppress(OSError):
            found += sorted(path for path in parent.iterdir() if _is_run(path))
    return found


def _is_run(path: Path) -> bool:
    try:
        return (path / MARKER).is_file() and (path / "store").is_dir()
    except OSError:
        return False


def open_run(given: str | None) -> RunDirectory:
    if given is not None:
        return RunDirectory(RUNS / given if not Path(given).exists() and _is_run(RUNS / given) else given)
    runs = [Path()] if _is_run(Path()) else find_runs()
    if not runs:
        raise InputError("There is no run here. Name its directory, or start one with `eden run`.")
    if len(runs) == 1:
        return RunDirectory(runs[0])
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise InputError(f"There are several runs here. Name one of: {', '.join(map(str, runs))}.")
    for number, path in enumerate(runs, 1):
        say(f"{number:>3}  {path}")
    return RunDirectory(runs[click.prompt("Which run", type=click.IntRange(1, len(runs)), err=True) - 1])


def run_or_none(given: str) -> RunDirectory | None:
    """For the commands that also take a campaign."""
    from campaigns import catalogue

    is_campaign = Path(given).exists() or given in catalogue.names()
    is_run = Path(given, MARKER).exists() or (not is_campaign and _is_run(RUNS / given))
    return open_run(given) if is_run else None


class RunCommand(click.Command):
    """Its first argument is RUN, which may be left out even though others follow."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names = [param.name for param in self.params if isinstance(param, click.Argument)]
        if not ctx.resilient_parsing:
            parsed, _, _ = self.make_parser(ctx).parse_args(list(args))
            first, last = parsed[names[0]], parsed[names[-1]]
            variadic = isinstance(last, tuple)
            left_out = (
                "=" in str(first) and not Path(first).exists() if variadic else not isinstance(last, str)
            )
            if left_out and isinstance(first, str) and not _is_run(Path(first)):
                args = [str(open_run(None).path.absolute()), *args]
        return super().parse_args(ctx, args)


def _convert(ctx: click.Context, param: click.Parameter, given: str | None) -> RunDirectory | str | None:
    return given if ctx.resilient_parsing else open_run(given)


def _complete_run(ctx: click.Context, param: click.Parameter, typed: str) -> list[Any]:
    known = [str(path) for path in find_runs() if str(path).startswith(typed)]
    return known or [CompletionItem(typed, type="dir")]


run_argument = click.argument("run", required=False, callback=_convert, shell_complete=_complete_run)


def completing(names: Callable[[RunDirectory, RunState], Iterable[str]]) -> Completer:
    """Completes from the run that stands earlier on the command line."""

    def complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[Any]:
        try:
            run = open_run(ctx.params.get("run") or None)
            return [name for name in names(run, run.state()) if name.startswith(typed) and name.isprintable()]
        except (InputError, OSError):
            return []

    return complete


complete_proposal = completing(lambda run, state: (proposal.id for proposal in state.proposals))
complete_experiment = completing(lambda run, state: (item["id"] for item in run.menu(state)))


def say(text: str, err: bool = True) -> None:
    from edentui.terminal.text import plain

    click.echo(plain(text), err=err)


def ask_engine(run: RunDirectory, request: "ClientRequest", scheduler: str | None = None) -> None:
    from engine.link.client import send

    reply = send(run, request, scheduler)
    say(reply.message)
    for warning in reply.warnings:
        say(f"Note: {warning}")
