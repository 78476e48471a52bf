"""Dates as programs write them, put as people do, so that both kinds of text compare."""

import re
from functools import cache

from drift_otel.text.lexicon import table

_ISO = re.compile(
    r"(?<![\w/=.-])([12]\d{3})-(0[1-9]|1[0-2])-([0-3]\d)"
    r"(?:[T ]([0-2]\d:[0-5]\d)(?::\d\d[.\d]*)?(Z|[+-]\d\d:\d\d)?)?(?![\w/-])"
)


def spelled(text: str) -> str:
    """With "1998-07-09T17:45:00" as "9 July 1998 at 17:45"."""
    return _ISO.sub(_spell, text) if "-" in text else text


def month(word: str) -> str:
    """The English name of a month that is written in any language of the lexicon, or nothing."""
    return _months().get(word.lower(), "")


@cache
def month_names() -> tuple[str, ...]:
    return tuple(table()["months"])


def _spell(iso: re.Match[str]) -> str:
    name = month_names()[int(iso[2]) - 1].capitalize()
    zone = f" UTC{iso[5].removesuffix(':00').removesuffix('+00').strip('Z')}" if iso[5] else ""
    return f"{int(iso[3])} {name} {iso[1]}" + (f" at {iso[4]}{zone}" if iso[4] else "")


@cache
def _months() -> dict[str, str]:
    return {spelling: name for name, others in table()["months"].items() for spelling in (name, *others.split())}
