"""`completion`: the script that makes a shell complete commands, keys, labels and names."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from gears_local.cli.base import command, emit

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@command(
    example='eval "$(gears completion bash)"    # in ~/.bashrc\n'
    'eval "$(gears completion zsh)"     # in ~/.zshrc, after compinit\n'
    "gears completion fish > ~/.config/fish/completions/gears.fish"
)
@click.argument("shell", type=click.Choice(list(_SHELLS), case_sensitive=False))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, flags, card keys, labels and names."""
    script = _SHELLS[shell](ctx.find_root().command, {}, "gears", "_GEARS_COMPLETE").source()
    emit({"shell": shell, "script": script}, script)
