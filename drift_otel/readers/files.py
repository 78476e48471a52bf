"""From paths to runs: walks folders, tells each record's format, and names the place of what cannot be read."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby
from pathlib import Path

from drift_otel.conversation import chat, messages
from drift_otel.conversation.values import Json
from drift_otel.errors import InputError
from drift_otel.export.steps import is_ours
from drift_otel.model.run import Run
from drift_otel.readers.formats import jaeger, otlp, task_log, telbench
from drift_otel.readers.records import NotJson, Record, Source, name_of, records
from drift_otel.readers.traces.dialects import role_of
from drift_otel.readers.traces.spans import RawSpan, runs_from
from drift_otel.text.secrets import scrub

_NO_RUN = "no run of an agent was found in it"
_FORMATS = "a chat log, a MiroFlow or MiroThinker task log, OTLP/JSON, Jaeger's JSON or a TELBench record"


@dataclass(frozen=True, slots=True)
class Found:
    run: Run
    place: str
    record: Json | None = None
    """The record as it was written, labels and all; None for a trace. It is kept apart so that no judge sees it."""


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file in a folder that holds something other than runs."""

    path: str


@dataclass(frozen=True, slots=True)
class _Spans:
    """All the spans of one file."""

    name: str
    spans: list[RawSpan]


class _Unknown(InputError):
    """Sound JSON, in none of our formats."""


def load(*sources: Source) -> Iterator[Run]:
    """The runs in files, folders or standard input ("-"), in order.

    If anything cannot be read, the good runs come first, and then an InputError that names each file, line and cause.
    """
    problems = []
    for item in read(sources):
        if isinstance(item, Found):
            yield item.run
        elif isinstance(item, InputError):
            problems.append(str(item))
    if problems:
        raise InputError("\n".join(problems))


def read(sources: Iterable[Source]) -> Iterator[Found | Skipped | InputError]:
    """Like `load`, but each run comes with its place and record, and errors are yielded where they occur."""
    held: _Spans | None = None
    for item in chain.from_iterable(map(_source, sources)):
        if held:
            yield from _traced(held, item if isinstance(item, _Spans) else None)
        if isinstance(item, _Spans):
            held = item
        else:
            held = None
            yield item
    if held:
        yield from _traced(held, None)


def _traced(file: _Spans, following: _Spans | None) -> Iterator[Found | InputError]:
    """A file's runs. Its part of a trace that goes on in the following file, as after a rotation, is moved there."""
    spans = file.spans
    if following:
        later = {(span.trace_id, span.span_id) for span in following.spans}
        copied = {span.trace_id for span in spans if (span.trace_id, span.span_id) in later}
        continued = {trace_id for trace_id, _ in later} - copied
        following.spans.extend(span for span in spans if span.trace_id in continued)
        spans = [span for span in spans if span.trace_id not in continued]
    runs = _in_file_order(runs_from(spans), spans)
    yield from (Found(run, file.name) for run in runs)
    if not runs and len(spans) == len(file.spans):
        yield InputError(f"{file.name}: {_NO_RUN}")


def _in_file_order(runs: list[Run], spans: list[RawSpan]) -> list[Run]:
    """Runs by where their trace first appears. A run names its trace, or its steps name their spans."""
    first: dict[str, int] = {}
    for index, span in enumerate(spans):
        first[span.span_id] = first.setdefault(span.trace_id, index)

    def place(run: Run) -> int:
        return next((first[key] for key in (run.id.partition("#")[0], *(s.id for s in run.steps)) if key in first), 0)

    return sorted(runs, key=place)


def _source(source: Source) -> Iterator[Found | _Spans | Skipped | InputError]:
    is_fruitful = False
    for item in _folder(Path(source)) if source != "-" and os.path.isdir(source) else _file(source):
        is_fruitful = is_fruitful or not isinstance(item, Skipped)
        yield item
    if not is_fruitful:
        yield InputError(f"{name_of(source)}: {_NO_RUN}")


def _folder(folder: Path) -> Iterator[Found | _Spans | Skipped | InputError]:
    for path in sorted(folder.rglob("*")):
        if any(part.startswith(".") for part in path.relative_to(folder).parts) or not os.path.isfile(path):
            continue
        items, foreign = _file(path), list[InputError]()
        for item in items:
            if not isinstance(item, NotJson | _Unknown):
                yield from (*foreign, item)
                yield from items
                break
            foreign.append(item)
        else:
            yield Skipped(str(path))


def _file(source: Source) -> Iterator[Found | _Spans | InputError]:
    name = name_of(source)
    spans: list[RawSpan] = []
    count = unknown = 0
    for record in _conversations(records(source)):
        if isinstance(record, InputError):
            yield record
            continue
        count += 1
        try:
            if otlp.recognises(record.value):
                spans += otlp.spans_from(record.value)
            elif jaeger.recognises(record.value):
                spans += jaeger.spans_from(record.value)
            elif run := _run(record.value, f"{Path(name).name}#{count}"):
                yield Found(_printable(run), record.place, record.value)
            elif (unknown := unknown + 1) <= 10:
                yield _Unknown(f"{record.place}: {_what_it_is(record.value)}")
        except InputError as error:
            yield InputError(f"{record.place}: {error}")
    if unknown > 10:
        yield _Unknown(f"{name}: {unknown - 10:,} more records are in no known format")
    if any(role_of(span) or is_ours(span.attributes) for span in spans):
        yield _Spans(name, spans)
    elif spans:
        conventions = "the GenAI, OpenInference or OpenLLMetry conventions"
        yield _Unknown(f"{name}: the trace has no span of an agent, a model or a tool in {conventions}")


def _run(record: Json, default_id: str) -> Run | None:
    if task_log.recognises(record):
        return task_log.to_run(record, default_id)
    if telbench.recognises(record):
        run = telbench.to_run(record)
        return replace(run, id=run.id or default_id)
    return chat.to_run(record, default_id) if chat.recognises(record) else None


def _printable(run: Run) -> Run:
    """The engine scrubs what steps say. Ids and notes go into a report as they are, so they are scrubbed here."""
    steps = (replace(s, id=scrub(s.id), span=scrub(s.span)) if not s.id.isascii() else s for s in run.steps)
    return Run(scrub(run.id), tuple(steps), tuple(map(scrub, run.notes)))


def _conversations(items: Iterator[Record | InputError]) -> Iterator[Record | InputError]:
    """Bare messages, in an array or a line each, make one record."""

    def holder(item: Record | InputError) -> int | None:
        return item.array if isinstance(item, Record) and messages.is_message(item.value) else None

    for array, group in groupby(items, holder):
        if array is None:
            yield from group
        else:
            listed = [item for item in group if isinstance(item, Record)]
            yield replace(listed[0], value={"messages": [item.value for item in listed]})


def _what_it_is(record: Json) -> str:
    if "schema_version" in record and "decision" in record:
        return "this is a report, not a run"
    keys = ", ".join(key[:30] for key in list(record)[:6]) or "none"
    return f"the record is not {_FORMATS} (its keys: {keys})"
