"""What kind of call a tool step is, from its name, arguments and result."""

import re
from functools import lru_cache
from typing import Literal

from drift_otel.model.run import Step
from drift_otel.text.lexicon import pattern

Purpose = Literal["search", "read", "compute", "opinion"]

_KEY = re.compile(r'"[\w-]{1,40}"\s*:')
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]|\\")


@lru_cache(maxsize=1024)
def purpose(name: str) -> Purpose:
    if pattern("opinion_tool").search(name):
        return "opinion"
    if pattern("compute_tool").search(name):
        return "compute"
    return "read" if pattern("read_tool").search(name) and "search" not in name.lower() else "search"


def is_opinion(step: Step) -> bool:
    return step.kind == "tool" and (purpose(step.name) == "opinion" if step.opinion is None else step.opinion)


def looks_outside(name: str) -> bool:
    """Whether a tool reads the world, and so cannot be handing back what an agent stored or reported."""
    return bool(pattern("outside_tool").search(name)) and not pattern("inside_tool").search(name)


def argument_text(arguments: str) -> str:
    """What the agent put into a call: the values, without JSON's keys and escapes."""
    values = _KEY.sub(" ", arguments)
    return _ESCAPE.sub(_unescape, values) if "\\" in values else values


def _unescape(match: re.Match[str]) -> str:
    code = int(match[1] or "20", 16)
    return " " if 0xD800 <= code <= 0xDFFF else chr(code)
