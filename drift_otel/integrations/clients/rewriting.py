"""Puts an edited answer into a model's response that the program has not read yet."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from drift_otel.conversation.values import parsed
from drift_otel.integrations.clients import wire

_DATA = re.compile(r"^(?:data: ?)(\{.*\})", re.MULTILINE)
_Slot = tuple[dict[str, Any], str]


def editor(result: Any, answer: str) -> Callable[[str], None] | None:
    """None if the answer is in several parts, or if annotations, log probabilities or audio go with its words."""
    response = wire.http_response(result)
    body = "" if response is None else response.text
    is_events = bool(body) and not body.lstrip().startswith("{")
    events = [parsed(data) for data in _DATA.findall(body)] if is_events else [parsed(body) if body else result]
    objects = list(_objects(events))
    wholes = [(one, key) for one in objects for key in ("content", "text") if one.get(key) == answer]
    pieces = [slot for one in objects if (slot := _piece(one))]
    if any(
        one.get(key)
        for one in objects
        for key in ("annotations", "citations", "citation", "logprobs", "audio", "parsed")
    ):
        return None
    if not ("".join(one[key] for one, key in pieces) == answer if pieces else wholes):
        return None

    def put(edited: str) -> None:
        for one, key in pieces:
            one[key] = ""
        for one, key in [*wholes, *pieces[:1]]:
            one[key] = edited
        if response is not None:
            written = map(json.dumps, events)
            text = _DATA.sub(lambda _: f"data: {next(written)}", body) if is_events else next(written)
            response._content, response._text = text.encode(), text  # httpx serves a body that was read from these.

    return put


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """The fields of each object, whether it is JSON's or one of the client's models."""
    fields = vars(value) if hasattr(type(value), "model_dump") else value
    if isinstance(fields, dict):
        yield fields
        fields = list(fields.values())
    for item in fields if isinstance(fields, list) else ():
        yield from _objects(item)


def _piece(fields: dict[str, Any]) -> _Slot | None:
    """Where a chunk of a stream holds some of the answer."""
    delta = fields.get("delta")
    if fields.get("type") == "response.output_text.delta":
        return fields, "delta"
    if fields.get("type") == "text_delta":
        return fields, "text"
    is_text = isinstance(delta, dict) and isinstance(delta.get("content"), str) and not fields.get("index")
    return (fields["delta"], "content") if is_text else None
