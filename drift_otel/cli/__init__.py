"""The `drift-otel` command. Each subcommand is a module with a `command`, imported when it is used."""

import io
import sys
from importlib import import_module
from typing import Any

import click

_COMMANDS = {
    "demo": "demo",
    "audit": "audit",
    "run": "run",
    "serve": "serve",
    "eval": "evaluate",
    "compare": "compare",
    "doctor": "doctor",
}


class _Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Redirected output on Windows is cp1252, which lacks most characters. Standard error escapes them itself."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{_COMMANDS[cmd_name]}").command if cmd_name in _COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="drift-otel")
def main() -> None:
    """Check a research agent's claims against what its tools returned."""
