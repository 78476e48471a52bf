"""From paths to runs: walks folders, tells each record's format, and names the place of what cannot be read."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from drift_otel.errors import InputError
from drift_otel.readers import chat, jaeger, messages, otlp, task_log, telbench
from drift_otel.readers.records import TOO_DEEP, NotJson, Record, Source, name_of, records
from drift_otel.readers.spans import RawSpan, runs_from
from drift_otel.readers.values import Json
from drift_otel.run import Run
from drift_otel.text.secrets import scrub

FORMATS = "a chat log, a MiroFlow or MiroThinker task log, OTLP/JSON, Jaeger's JSON or a TELBench record"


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
    for source in sources:
        is_folder = source != "-" and os.path.isdir(source)
        fruitful = False
        for item in _folder(Path(source)) if is_folder else _file(source):
            fruitful = fruitful or not isinstance(item, Skipped)
            yield item
        if not fruitful:
            yield InputError(f"{name_of(source)}: no run of an agent was found in it")


def _folder(folder: Path) -> Iterator[Found | Skipped | InputError]:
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


def _file(source: Source) -> Iterator[Found | InputError]:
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
        except RecursionError:  # JSON inside a string escapes the check on the record.
            yield InputError(f"{record.place}: {TOO_DEEP}")
    if unknown > 10:
        yield _Unknown(f"{name}: {unknown - 10:,} more records are in no known format")
    yield from (Found(run, name) for run in (runs_from(spans) if spans else ()))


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
    return f"the record is not {FORMATS} (its keys: {keys})"
