"""The eden command: which commands there are, and how each outcome becomes an exit status."""

import importlib
import io
import os
import signal
import sys
import traceback
from typing import Any

import click
from click.shell_completion import CompletionItem

from engine.errors import InputError, SolveError, WorkerError, nearest
from engine.workers.cores import ONE_BLAS_THREAD

# Heading -> command -> ("module:attribute" in this package, summary). Only the command that runs is imported.
SECTIONS = {
    "Prepare a campaign": {
        "init": ("init:init", "Draft a campaign file from a model."),
        "check": ("check:check", "Validate a campaign file and sum it up."),
    },
    "Ask, and spend nothing": {
        "assess": ("questions:assess", "Say what some experiments would give."),
        "plan": ("questions:plan", "Say what the money would buy, or a goal would cost."),
        "predict": ("questions:predict", "Predict what happens under a new condition."),
    },
    "Run and watch": {
        "run": ("run:run", "Start a campaign, or continue one."),
        "attach": ("attach:attach", "Open the dashboard on a run."),
        "list": ("list:list_runs", "List runs and bundled campaigns."),
        "status": ("status:status", "Say how a run stands."),
    },
    "Steer": {
        "pause": ("steer:pause", "Let the cores go idle."),
        "resume": ("steer:resume", "Go on, restarting the engine if it is gone."),
        "stop": ("steer:stop", "End a run with a result from the data so far."),
        "refine": ("steer:refine", "Work on at a fit that has not converged."),
        "set": ("steer:set_settings", "Change a setting of a run."),
    },
    "Work with the lab": {
        "approve": ("decide:approve", "Order a proposed experiment."),
        "reject": ("decide:reject", "Turn a proposal down."),
        "submit": ("submit:submit", "Hand in a lab result."),
        "fail": ("submit:fail", "Record that an ordered experiment gave no result."),
        "retract": ("submit:retract", "Take a result out of the fit."),
        "slip": ("slip:slip", "Overrule the fit on whether a reading is a slip."),
        "restore": ("decide:restore", "Put a rejected experiment back on the menu."),
        "budget": ("amend:budget", "Change a run's budget."),
        "price": ("amend:price", "Change an experiment's price."),
        "amend": ("amend:amend", "Take an edited campaign file into a run."),
    },
    "Share the outcome": {
        "report": ("report:report", "Write a run's report as one HTML file."),
        "export": ("export:export", "Write a run as a PEtab problem."),
    },
    "Work with a model alone": {
        "simulate": ("simulate:simulate", "Simulate a model and print CSV."),
        "evaluate": ("evaluate:evaluate", "Evaluate a PEtab problem at its nominal values."),
        "fit": ("fit:fit", "Estimate the unknowns from the data in hand."),
        "profile": ("profile:profile", "Give profile likelihoods and confidence intervals."),
        "markov": ("markov:markov", "Analyse a Markov chain."),
    },
    "Set up": {
        "completion": ("completion:completion", "Print the shell's completion script."),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, attribute = COMMANDS[cmd_name][0].split(":")
        return getattr(importlib.import_module(f"edentui.cli.{module}"), attribute)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}.{nearest(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=COMMANDS[name][1]) for name in names] + options

    def invoke(self, ctx: click.Context) -> Any:
        try:
            super().invoke(ctx)
            sys.stdout.flush()  # a full disk or closed pipe must show here, not while Python exits
        except click.ClickException as error:
            shown = io.StringIO()
            error.show(shown)
            _end(ctx, shown.getvalue().rstrip(), error.exit_code)
        except (click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise  # click ends these quietly
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except InputError as error:
            _end(ctx, f"Error: {error}", 2)
        except (SolveError, WorkerError, OSError) as error:
            _end(ctx, f"Error: {error}", 1)
        except MemoryError:
            _end(ctx, "Error: out of memory.", 1)
        except Exception:
            _end(ctx, f"{traceback.format_exc()}This is a fault in EDEN+, not in your input.", 1)


def _printable(message: str) -> str:
    from edentui.terminal.text import plain

    return "\n".join(map(plain, message.split("\n")))


def _end(ctx: click.Context, message: str, status: int) -> None:
    click.echo(_printable(message), err=True)
    ctx.exit(status)


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="To see it work: eden run pathway",
)
@click.version_option(package_name="eden-plus", message="EDEN+ %(version)s")
def eden() -> None:
    """Tells you which experiment to run next, given a model, priced experiments and a budget."""


def main() -> None:
    os.environ.update(ONE_BLAS_THREAD)
    eden(prog_name="eden")
