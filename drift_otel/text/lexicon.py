"""Word lists and patterns, kept as data in `lexicon.toml`."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def table() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("lexicon.toml").read_text(encoding="utf-8"))


@cache
def word_set(name: str) -> frozenset[str]:
    return frozenset(table()["words"][name].split())


@cache
def pattern(name: str) -> re.Pattern[str]:
    """The alternatives listed under `name` as one expression that ignores case."""
    return re.compile("|".join(f"(?:{p})" for p in table()["patterns"][name]), re.IGNORECASE)
