"""Semantic spans: a run's steps, grouped by the objective they serve."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import TYPE_CHECKING

from drift_otel.model.run import Effect, Step, StepKind
from drift_otel.model.tools import argument_text, effect, effect_of
from drift_otel.text.lexicon import pattern, word_set
from drift_otel.text.sentences import shorten
from drift_otel.text.words import URL, spell_out

if TYPE_CHECKING:
    from drift_otel.model.report import Span, SpanKind, Stage

_WORD = re.compile(r"[\u3040-\u9fff]|\w+")
_PLAIN = b"abcdefghijklmnopqrstuvwxyz "
_ONLY_WORDS = bytes(byte if _WORD.match(chr(byte)) else ord(" ") for byte in range(256))
_SITE = re.compile(r"https?:\\?/\\?/(?:www\.)?([\w.-]+)")
_VALUE = re.compile(r'"([^"]{2,})"')


@dataclass(slots=True)
class _Target:
    """A call's words, as written, and those among them that are not stop words, in lower case."""

    written: str = ""
    terms: frozenset[str] = frozenset()


@dataclass(slots=True)
class _Open:
    id: str
    objective: str
    effect: Effect | None = None
    name: str = ""
    arguments: str = ""
    target: _Target = field(default_factory=_Target)
    site: str = ""
    """Where the pages that were read are."""


class Segmenter:
    """Chooses a step's span from what is known before the step runs, so that a live span can be given its parent.

    A model call stays with the result that it reads. A call opens a span unless it retries or rewrites the last;
    reading what a search found stays with it, until the agent turns to another site or searches again.
    A report or an answer is a span of its own.
    """

    def __init__(self) -> None:
        self._open: dict[str, _Open] = {}
        self._count = 0

    def place(
        self,
        agent: str,
        kind: StepKind,
        name: str = "",
        arguments: str = "",
        objective: str = "",
        effect: Effect | None = None,
    ) -> str:
        if kind in ("handoff", "answer"):
            self._open.pop(agent, None)
            self._open.pop(agent.rpartition("/")[0], None)  # The parent now has something new to weigh.
            return self._next_id()
        span = self._open.get(agent)
        if span is None or span.objective != objective or (not objective and _turns(span, kind, name)):
            span = self._open[agent] = _Open(self._next_id(), objective)
        if kind != "tool" or objective or (span.effect and (name, arguments) == (span.name, span.arguments)):
            return span.id

        wanted = effect or effect_of(name)
        site = _site(arguments) if wanted == "read" else ""
        if wanted == "read" and span.effect in ("search", "read") and (not site or span.site in ("", site)):
            span.site = site or span.site
            return span.id
        target = _target(arguments)
        is_other_action = wanted == "write" and name != span.name
        if span.effect and (wanted != span.effect or span.site or is_other_action or _moved(span.target, target)):
            span = self._open[agent] = _Open(self._next_id(), objective)
        span.effect, span.name, span.arguments, span.target, span.site = wanted, name, arguments, target, site
        return span.id

    def _next_id(self) -> str:
        self._count += 1
        return f"s{self._count:03d}"


def _turns(span: _Open, kind: StepKind, name: str) -> bool:
    """The first call after talk opens a span, and so does the user's first message after a call."""
    if span.effect is None:
        return kind == "tool"
    return kind == "user" and name != "system"


def _target(arguments: str) -> _Target:
    values = argument_text(arguments[:300])
    # Every traced search pays for this, and translating ASCII is several times faster than the expression.
    written = values.encode().translate(_ONLY_WORDS).decode() if values.isascii() else " ".join(_WORD.findall(values))
    return _Target(written, frozenset(filterfalse(word_set("stop").__contains__, written.lower().split())))


def _site(arguments: str) -> str:
    address = _SITE.search(arguments, 0, 300)
    return address[1] if address else ""


def _moved(old: _Target, new: _Target) -> bool:
    """A rewrite keeps most of the shorter query's words, and puts no name, year or id in the place of another."""
    if not (old.terms and new.terms):
        return False
    if len(old.terms & new.terms) <= 0.5 * min(len(old.terms), len(new.terms)):
        return True
    return _has_own_subject(old, new) and _has_own_subject(new, old)


def _has_own_subject(target: _Target, other: _Target) -> bool:
    """A query that is all in lower case is taken to open with its subject."""
    first = target.written.split(None, 1)[0]
    if first in target.terms and first not in other.terms:
        return True
    if target.written.isascii() and not target.written.encode().translate(None, _PLAIN):
        return False
    own = target.terms - other.terms
    words = (word for word in target.written.split() if word.isascii() and not (word.isalpha() and word.islower()))
    return any(word.lower() in own for word in words)


def describe(steps: Sequence[Step], span_of: Callable[[Step], str], failed: Callable[[Step], bool]) -> "list[Span]":
    """The spans of `steps` in run order, each with its objective, stage and kind."""
    from drift_otel.model.report import Span  # The decorators need the segmenter, and should not pay for pydantic.

    groups: dict[str, list[Step]] = {}
    for step in steps:
        groups.setdefault(span_of(step), []).append(step)
    spans = []
    before: dict[str, tuple[SpanKind, str]] = {}
    for span_id, group in groups.items():
        agent = group[0].agent
        calls = [s for s in group if s.kind == "tool"]
        said = next((s.output for s in reversed(group) if s.kind == "llm"), "")
        stage, kind = _stage(group, calls, before.get(agent)), _kind(group, calls, said, failed)
        objective = next((s.objective for s in group if s.objective), "") or _objective(group, calls, stage)
        ids = tuple(s.id for s in group)
        spans.append(Span(id=span_id, objective=objective, stage=stage, kind=kind, step_ids=ids, agent=agent))
        before[agent] = kind, said[-300:]
    return spans


def _stage(group: list[Step], calls: list[Step], before: "tuple[SpanKind, str] | None") -> "Stage":
    if group[-1].kind in ("handoff", "answer"):
        return "finalize"
    if not calls:
        return "decide" if before else "plan"
    does = effect(calls[0])
    if does == "compute":
        return "compute"
    if does == "write":
        return "decide"
    if before and before[0] == "failed_search":
        return "recover"
    if does == "opinion" or (before and len(before[1]) < 300 and pattern("verifying").search(before[1])):
        return "verify"
    return "extract" if does == "read" else "retrieve"


def _kind(group: list[Step], calls: list[Step], said: str, failed: Callable[[Step], bool]) -> "SpanKind":
    if calls and all(map(failed, calls)):
        return "failed_search"
    if not calls and not any(s.output.strip() or s.gap for s in group):
        return "noise"
    return "tentative_hypothesis" if len(said) < 600 and pattern("hedge").search(said) else "exploration"


def _objective(group: list[Step], calls: list[Step], stage: "Stage") -> str:
    last = group[-1]
    if last.kind == "handoff":
        return f"Hand off: {shorten(last.input, 70)}" if last.input else "Hand off the findings"
    if last.kind == "answer":
        return "Give the final answer"
    if not calls:
        return "Plan the work" if stage == "plan" else "Weigh the findings"
    first = calls[0]
    values = argument_text(first.input[:2000])
    subject = max(_VALUE.findall(values)[:3], key=len, default=values.strip(" {}[]"))
    if effect(first) == "write":
        action = spell_out(first.name.replace("-", "_")).capitalize() or "Act"
        return f"{action}: {shorten(subject, 70)}" if subject else action
    if not subject:
        return f"Call {first.name or 'a tool'}"
    verb = {"search": "Find", "read": "Read", "compute": "Compute", "opinion": "Ask a model"}[effect(first)]
    address = URL.search(subject)
    return f"{verb}: {shorten(address.group().partition('://')[2] if address else subject, 70)}"
