"""Chat logs: a conversation, a request with its response, or bare messages in an array or a line each."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from drift_otel.conversation import chat, messages
from drift_otel.conversation.values import Json, first, mapping, parsed, sequence, text
from drift_otel.errors import InputError
from drift_otel.model.run import Run, Step
from drift_otel.readers.formats import Format, each
from drift_otel.readers.records import Record


def recognises(record: Json) -> bool:
    request = _request(record)
    return "messages" in request or any(map(messages.is_message, [record, *sequence(request.get("input"))]))


def to_run(record: Json) -> Run:
    """No field but the id and the conversation is read, so no label gets in."""
    request = _request(record)
    listed = parsed(first(request, "messages", "input"))
    if not isinstance(listed, list) or not listed:
        raise InputError('"messages" must be a list of at least one message')
    run_id = text(first(record, "id", "run_id", "task_id", "custom_id"))
    run = chat.run_of(run_id, [*listed, *messages.replies(mapping(record.get("response")) or record)])
    if system := first(request, "system", "instructions"):
        told = messages.read({"role": "system", "content": system}).text
        return replace(run, steps=(Step("system", "user", told, name="system"), *run.steps))
    return run


def _request(record: Json) -> Json:
    return mapping(first(record, "request", "body")) or record


def _conversations(records: Iterator[Record]) -> Iterator[Record]:
    """Bare messages make one record."""
    for array, group in groupby(records, lambda record: record.array if messages.is_message(record.value) else None):
        if array is None:
            yield from group
        else:
            listed = list(group)
            yield replace(listed[0], value={"messages": [record.value for record in listed]})


_read = each(lambda record: [to_run(record)])
FORMAT = Format("chat logs", recognises, lambda records: _read(_conversations(records)), is_fallback=True)
