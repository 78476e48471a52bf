"""A session of Google's Agent Development Kit, as `--save_session` and its web API write it."""

from collections.abc import Iterator

from drift_otel.conversation import chat
from drift_otel.conversation.values import Json, first, mapping, sequence, text
from drift_otel.errors import InputError
from drift_otel.model.run import Run
from drift_otel.readers.formats import Format, each


def _recognises(record: Json) -> bool:
    if "messages" in record or not isinstance(events := record.get("events"), list):
        return False
    return any("author" in mapping(event) for event in events) or bool(first(record, "app_name", "appName"))


def _runs(record: Json) -> Iterator[Run]:
    """Agents that pass the conversation on to each other share it, so they are read as one."""
    listed = [
        {**event, "role": "user" if event.get("author") == "user" else "model", **_content(event)}
        for event in map(mapping, record["events"])
        if sequence(mapping(event.get("content")).get("parts")) and not event.get("partial")
    ]
    if not listed:
        raise InputError("the session has no messages")
    yield chat.run_of(text(record.get("id")), listed)


def _content(event: Json) -> Json:
    return {"content": None, **{key: value for key, value in event["content"].items() if value}}


FORMAT = Format("ADK sessions", _recognises, each(_runs))
