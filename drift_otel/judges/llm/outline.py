"""A run in short, span by span: what the agent called, what came back, and what it said."""

import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence

from drift_otel.engine.case import Case
from drift_otel.judges.llm.prompt import Json, size
from drift_otel.model.report import Span
from drift_otel.model.run import Step
from drift_otel.model.tools import argument_text
from drift_otel.text import sentences
from drift_otel.text.words import content_terms, negated, specifics

ABRIDGED = "The Tracer read an outline of the agent's steps, not every word."

_LEAST = 330
"""Bytes that a span gets however many there are. A run with too many spans is then read in parts."""
_MOST_CALLS = 4
_MOST_WEIGHED = 300
_HEADING = 5
"""A line of so few terms may be a numbered heading, whose capitals and figure name nothing."""
_GAP = " … "


def outline(case: Case, spans: Sequence[Span], focus: str, room: int) -> list[Json]:
    """About `room` bytes in all, favouring the sentences that bear on `focus`. A sentence is shown once."""
    wanted, seen = set(content_terms(focus)), set(map(_gist, sentences.split(case.question)))
    steps = [[case.steps[step_id] for step_id in span.step_ids] for span in spans]
    said = [[s for step in group for s in _new(step, seen)] for group in steps]
    each = _share([sum(map(size, found)) for found in said], room * 2 // 3)
    entries = []
    for span, group, words in zip(spans, steps, said, strict=True):
        entry: Json = {"span": span.id, "stage": span.stage}
        if span.agent != spans[-1].agent:
            entry["agent"] = span.agent
        calls = [step for step in group if step.kind == "tool" or (step.kind == "llm" and step.input)]
        shown = calls if len(calls) <= _MOST_CALLS else [*calls[: _MOST_CALLS - 1], calls[-1]]
        if calls:
            entry["calls"] = [_call(case, step) for step in shown] + ["…"] * (len(shown) < len(calls))
        if got := _results(case, calls, wanted):
            entry["got"] = abridge(case, got, wanted, min(each, 2 * _LEAST) * 2 // 3)
        if words:
            entry["reports" if group[-1].kind == "handoff" else "says"] = abridge(case, words, wanted, each)
        if calls or words or span is spans[-1]:
            entries.append(entry)
    return entries


def abridge(case: Case, said: Sequence[str], wanted: Collection[str], room: int) -> str:
    """The sentences that fit, in order, with a mark where others were left out. The report says that some were."""
    if sum(map(size, said)) <= room:
        return " ".join(said)
    if ABRIDGED not in case.notes:
        case.notes.append(ABRIDGED)

    asked = set(content_terms(case.question))

    def worth(index: int) -> float:
        """An agent restates its task at every turn, so the task's words say little."""
        found = set(content_terms(said[index]))
        bearing = sum(case.evidence.weight(t) * (0.2 if t in asked else 1) for t in sorted(found) if t in wanted)
        specific = 0.3 * min(3, len(specifics(said[index]) - asked)) if len(found) > _HEADING else 0
        return (bearing + specific) / (1 + len(found) / 40) + 0.3 * (index in (0, len(said) - 1))

    kept: dict[int, str] = {}
    for index in sorted(range(len(said)), key=worth, reverse=True):
        if size(said[index]) <= room or not kept:
            kept[index] = sentences.shorten(said[index], room)
            room -= size(kept[index])
    text = "".join((" " if i == 0 or i - 1 in kept else _GAP) + kept[i] for i in sorted(kept))
    return (text + ("" if len(said) - 1 in kept else _GAP)).strip()


def brief(case: Case, text: str, focus: str, room: int) -> str:
    return text.strip() if size(text) <= room else abridge(case, sentences.split(text), set(content_terms(focus)), room)


def call(step: Step, width: int = 140) -> str:
    return f"{step.name}: {sentences.shorten(argument_text(step.input[: 8 * width]).strip(' {}[]'), width)}".strip(": ")


def _call(case: Case, step: Step) -> str:
    return call(step) + (" (failed or empty)" if step.kind == "tool" and case.evidence.failed(step) else "")


def _results(case: Case, calls: Sequence[Step], wanted: set[str]) -> list[str]:
    """Of a long result, only the likeliest sentences are worth weighing."""
    found = [passage for step in calls for passage in case.evidence.of(step.id)]
    kept = set(heapq.nlargest(_MOST_WEIGHED, range(len(found)), key=lambda n: len(wanted.intersection(found[n].terms))))
    return list(dict.fromkeys(("" if n == 0 or n - 1 in kept else "… ") + found[n].text for n in sorted(kept)))


def _new(step: Step, seen: set[object]) -> Iterator[str]:
    """The agent's sentences, without JSON's keys if it thinks in JSON. Only an answer may repeat what was said."""
    for sentence in sentences.split(step.output) if step.kind in ("llm", "handoff", "answer") else ():
        plain = argument_text(sentence).strip(' ,"{}') if sentence.startswith('"') else sentence
        if step.kind == "answer" or (content_terms(plain) and _gist(plain) not in seen):
            seen.add(_gist(plain))
            yield plain


def _gist(sentence: str) -> object:
    return frozenset(content_terms(sentence)), negated(sentence)


def _share(needs: Iterable[int], room: int) -> int:
    """The most that one span gets, when those that need less leave the rest to the others."""
    ordered = sorted(needs)
    for index, need in enumerate(ordered):
        if need * (len(ordered) - index) > room:
            return max(_LEAST, room // (len(ordered) - index))
        room -= need
    return max([_LEAST, *ordered]) + room
