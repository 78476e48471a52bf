"""What the subcommands share: the choice of judge, and exit status 2."""

from typing import TYPE_CHECKING

import click

from drift_otel import judges
from drift_otel.errors import JudgeError

if TYPE_CHECKING:
    from drift_otel.engine.judge import Judge

judge = click.option("--judge", default=judges.DEFAULT, show_default=True, metavar="NAME", help=f"{judges.NAMES}.")
strictness = click.option(
    "--strictness",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=judges.DEFAULT_STRICTNESS,
    show_default=True,
    help="Higher blocks more, good answers too. `drift-otel eval` finds the value for a false-block rate.",
)


class Refusal(click.ClickException):
    """Bad usage or input: a message with no traceback."""

    exit_code = 2


def prepared_judge(name: str, strictness: float = judges.DEFAULT_STRICTNESS) -> "Judge":
    try:
        chosen = judges.create(name, strictness)
        chosen.prepare()
    except (ValueError, JudgeError) as error:
        raise Refusal(str(error)) from error
    return chosen
