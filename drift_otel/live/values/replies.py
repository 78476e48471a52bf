"""What was sent to a model and what it said, whole or a chunk at a time, as objects of any client or framework."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from drift_otel import providers
from drift_otel.conversation import messages
from drift_otel.conversation.messages import Message
from drift_otel.conversation.values import Json, mapping, sequence
from drift_otel.live.values.capture import as_data, capture
from drift_otel.providers import words
from drift_otel.providers.api import Api
from drift_otel.providers.words import Words

_TELLING_FIELDS = ("type", "object", "choices", "role", "content")
_REPEATS = ("content.", "refusal.", "tool_calls.", "logprobs.", "input_json", "citation", "signature")
"""Events that a client's `stream()` helper makes from the provider's own, as it does any with a `snapshot`."""


class Reply:
    def __init__(self, api: Api | None = None, whole: Json | None = None) -> None:
        self.api = api
        self.whole = whole or {}
        """As `Api.gather` gives it. For a framework's message, only its id, model and usage."""
        self._pieces: list[str] = []
        self._gap = ""

    @property
    def words(self) -> Words:
        loose = Words("".join(self._pieces), self._gap)
        if self.api is None:
            return loose
        gathered = self.api.words(self.whole)
        return words.joined([gathered, loose]) if self._pieces else gathered

    @property
    def calls(self) -> list[messages.Call]:
        """The tool calls that it asks for."""
        choices = self.api.choices(self.whole) if self.api else []
        return [call for choice in choices for message in messages.readable(choice) for call in message.calls]

    def take(self, value: object) -> bool:
        """Adds a text, a response, a message or one chunk of those. False if it is none of them."""
        if isinstance(value, str):
            self._pieces.append(value)
            return True
        fields = _fields(value)
        if isinstance(kind := fields.get("type"), str):
            if kind == "chunk" and _fields(fields.get("chunk")).get("choices") is not None:
                return self.take(fields["chunk"])
            if self.api and _is_repeat(kind, fields):
                return True
        if fields.keys().isdisjoint(_TELLING_FIELDS):
            return False
        is_model = hasattr(type(value), "model_dump")
        data = value.model_dump(exclude_none=True, warnings=False) if is_model else as_data(value)  # type: ignore[attr-defined]
        if (api := providers.api_of(mapping(data))) is None:
            return self._take_message(mapping(as_data(data)))
        if self.api not in (None, api):
            self._pieces, self.whole = [self.words.text], {}
        self.api = api
        api.add(self.whole, data)
        return True

    def take_all(self, value: object) -> bool:
        """For an empty reply: takes a raw response that has arrived, or a list of all the events of one stream."""
        events = sequence(value)
        if is_raw(value) and is_whole_json(value):
            events = [_get(value, "http_response").json()]
        gathered = Reply()
        if not all(not isinstance(event, str) and gathered.take(event) and gathered.api for event in events):
            return False
        if gathered.api is None or sum(map(_is_whole_reply, events)) > 1:
            return False
        self.api, self.whole, self._pieces = gathered.api, gathered.whole, gathered._pieces
        return True

    def _take_message(self, data: Json) -> bool:
        """A chat message, LangChain's, Gemini's content or ADK's event."""
        content = mapping(data.get("content")) or data
        if content.get("role") in ("model", "user") and "parts" in content:
            said = [] if data.get("partial") else [{"role": "assistant", "parts": content["parts"]}]
        elif data.get("role") == "assistant" or data.get("type") in ("ai", "AIMessageChunk"):
            said = [{**data, "role": "assistant"}]
        else:
            return False
        if said and isinstance(data.get("content"), str) and not data["content"].strip():
            self._pieces.append(data["content"])  # A token may be only a space.
        found = words.of_items(said)
        self._pieces.append(found.text)
        self._gap = self._gap or found.gap
        if self.api is None:
            self.whole |= {name: data[name] for name in ("id", "model", "usage") if data.get(name)}
        return True


def is_raw(response: object) -> bool:
    """From a client's `with_raw_response` or `with_streaming_response`."""
    return type(response).__name__.endswith("APIResponse") and hasattr(response, "http_response")


def is_whole_json(raw: Any) -> bool:
    return bool(raw.http_response.is_closed and "json" in raw.headers.get("content-type", ""))


def said(value: object) -> tuple[str, str]:
    """The text of a model's response or of any other value, and the gap in it."""
    reply = Reply()
    return reply.words if reply.take(value) else capture(value)


def named_field(value: object, names: tuple[str, ...]) -> Any:
    """The field of a dict or a record that has one of the names, or else the whole value."""
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return next((fields[name] for name in names if fields.get(name) is not None), value)


def is_conversation(value: object) -> bool:
    return any(map(has_role, sequence(value)[:50]))


def has_role(item: object) -> bool:
    return messages.has_known_role({name: _get(item, name) for name in ("role", "type", "content")})


def read(sent: object) -> list[Message]:
    """The messages of a prompt. A string is the user's, and what is not a message is left out."""
    if isinstance(sent, str):
        return [Message("user", sent)]
    return messages.readable(as_data(sent)) if is_conversation(sent) else []


def _is_whole_reply(value: object) -> bool:
    return _get(value, "type") == "message" or _get(value, "object") in ("chat.completion", "response")


def _is_repeat(kind: str, event: Mapping[str, Any]) -> bool:
    return kind.startswith(_REPEATS) or (not kind.startswith("response.") and "snapshot" in event)


def _fields(value: object) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return _get(value, "__dict__") or {}


def _get(value: object, name: str) -> Any:
    try:
        return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    except Exception:
        return None
