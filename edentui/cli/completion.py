"""eden completion"""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes the tab key complete eden's commands.

    \b
    ~/.bashrc:                    eval "$(eden completion bash)"
    ~/.zshrc:                     eval "$(eden completion zsh)"
    ~/.config/fish/config.fish:   eden completion fish | source
    """
    click.echo(SHELLS[shell](context.find_root().command, {}, "eden", "_EDEN_COMPLETE").source())
