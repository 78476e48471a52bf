"""What kind of call a tool step is, from its name, arguments and result."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Literal

from drift_otel.model.run import Effect, Step
from drift_otel.text.lexicon import pattern, word_set
from drift_otel.text.words import is_url

Purpose = Literal["search", "read", "compute", "opinion"]

REFUSED = "The call was not run, as the evidence check refused it."
"""How the result of a refused write begins."""
ALREADY_DONE = "An earlier attempt had made this call with another amount or other words, and a retry makes no second."
"""What follows that, if the call was refused for this reason."""

_KEY = re.compile(r'"[\w-]{1,40}"\s*:')
_WRAPPED = re.compile(r"[\w.-]{1,80}")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]|\\")


@lru_cache(maxsize=1024)
def purpose(name: str) -> Purpose:
    if pattern("opinion_tool").search(name):
        return "opinion"
    if pattern("compute_tool").search(name) and "search" not in name.lower():
        return "compute"
    return "read" if pattern("read_tool").search(name) and "search" not in name.lower() else "search"


def tool_name(step: Step) -> str:
    """The tool that did the work, which a gateway takes as an argument."""
    for key in ("tool_name", "tool", "function_name"):
        if isinstance(name := (step.arguments or {}).get(key), str) and _WRAPPED.fullmatch(name):
            return name
    return step.name


def effect(step: Step) -> Effect:
    """What a call did: as it was declared, or else by the first verb in the tool's name."""
    return step.effect or effect_of(tool_name(step))


@lru_cache(maxsize=1024)
def effect_of(name: str) -> Effect:
    words = re.findall(r"[a-z]+", _HUMP.sub("_", name).lower())
    verb = next((word for word in words if word in write_verbs() or pattern("lookup_tool").fullmatch(word)), "")
    return "write" if purpose(name) in ("search", "read") and write_verbs().get(verb) == verb else purpose(name)


@cache
def write_verbs() -> dict[str, str]:
    """Each verb for changing something, by itself and by its irregular forms."""
    return {form: listed.partition("/")[0] for listed in word_set("write_verbs") for form in listed.split("/")}


def is_refused(step: Step) -> bool:
    """A framework may put a few words of its own before the result."""
    return step.kind == "tool" and REFUSED in step.output[: len(REFUSED) + 120]


def is_second_try(step: Step) -> bool:
    """Whether it was refused since an earlier attempt had done the deed."""
    return is_refused(step) and f"{REFUSED} {ALREADY_DONE}" in step.output


def is_opinion(step: Step) -> bool:
    return step.kind == "tool" and effect(step) == "opinion"


def is_lookup(step: Step) -> bool:
    return pattern("lookup_tool").search(_HUMP.sub("_", tool_name(step))) is not None


def is_search(step: Step) -> bool:
    """Whether a call plainly searches. Its arguments are then a guess, and not the name of a record."""
    if step.effect:
        return step.effect == "search"
    return effect(step) == "search" and pattern("search_tool").search(tool_name(step)) is not None


def runs_tests(step: Step) -> bool:
    """Whether a call runs tests or checks, by its name or by the command that it was given."""
    name, kind = tool_name(step), effect(step)
    if kind == "compute" or pattern("running_tool").search(name):
        return pattern("test_run").search(f"{name} {step.input[:300]}") is not None
    return kind == "search" and not is_lookup(step) and pattern("test_run").search(name) is not None


def addresses(step: Step) -> list[str]:
    """Where a step's output came from: as the host says, or else the addresses that a call was given to read."""
    if given := [source for source in step.sources if is_url(source, is_declared=True)]:
        return given
    if step.kind == "source":
        return [step.name] if is_url(step.name, is_declared=True) else []
    if effect(step) not in ("search", "read") or (is_search(step) and not step.effect):
        return []
    values = _texts(step.arguments) if step.arguments else [step.input.strip()]
    return list(dict.fromkeys(value for value in values if is_url(value)))


def _texts(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple) and depth < 3:
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(member, depth + 1)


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
