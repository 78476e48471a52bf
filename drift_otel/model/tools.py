"""What kind of call a tool step is, from its name, arguments and result."""

import re
from functools import cache, lru_cache
from typing import Literal

from drift_otel.model.run import Effect, Step
from drift_otel.text.lexicon import pattern, word_set

Purpose = Literal["search", "read", "compute", "opinion"]

_KEY = re.compile(r'"[\w-]{1,40}"\s*:')
_WRAPPED = re.compile(r'"(?:tool_name|tool|function_name)"\s*:\s*"([\w.-]{1,80})"')
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]|\\")


@lru_cache(maxsize=1024)
def purpose(name: str) -> Purpose:
    if pattern("opinion_tool").search(name):
        return "opinion"
    if pattern("compute_tool").search(name):
        return "compute"
    return "read" if pattern("read_tool").search(name) and "search" not in name.lower() else "search"


def tool_name(step: Step) -> str:
    """The tool that did the work, which a gateway takes as an argument."""
    wrapped = _WRAPPED.search(step.input, 0, 300)
    return wrapped[1] if wrapped else step.name


def effect(step: Step) -> Effect:
    """What a call did: as it was declared, or else by the first verb in the tool's name."""
    if step.opinion:
        return "opinion"
    found = step.effect or _effect_of(tool_name(step))
    return "read" if found == "opinion" and step.opinion is False else found


@lru_cache(maxsize=1024)
def _effect_of(name: str) -> Effect:
    words = re.findall(r"[a-z]+", _HUMP.sub("_", name).lower())
    verb = next((word for word in words if word in write_verbs() or pattern("lookup_tool").fullmatch(word)), "")
    return "write" if purpose(name) in ("search", "read") and write_verbs().get(verb) == verb else purpose(name)


@cache
def write_verbs() -> dict[str, str]:
    """Each verb for changing something, by itself and by its irregular forms."""
    return {form: listed.partition("/")[0] for listed in word_set("write_verbs") for form in listed.split("/")}


def is_opinion(step: Step) -> bool:
    return step.kind == "tool" and effect(step) == "opinion"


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
