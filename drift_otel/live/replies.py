"""What was sent to a model and what it said, whole or a chunk at a time."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from drift_otel.live.capture import as_data, capture

if TYPE_CHECKING:
    from drift_otel.conversation.messages import Message

_HOSTED = re.compile(r"(?:server|mcp)_tool_use|(?!function|custom_tool)\w+_call")
_ANSWERS = ("answer", "final_answer", "final_output", "structured_response")
_CLIENT_METHODS = (
    ("openai", "OpenAI", "request"),
    ("openai.resources.chat.completions", "Completions", "create"),
    ("openai.resources.responses", "Responses", "create"),
)


@dataclass(slots=True)
class Reply:
    """Understands Chat Completions, Responses and Anthropic's Messages, as objects or as dicts."""

    pieces: list[str] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def take(self, value: object) -> bool:
        """Adds a response or one chunk of it. False if it is neither."""
        if isinstance(value, str):
            self.pieces.append(value)
            return True
        kind = _get(value, "type")
        if isinstance(choices := _get(value, "choices"), list):
            for choice in [choice for choice in choices if not _get(choice, "index")][:1]:
                said = _get(choice, "delta") or _get(choice, "message")
                self.pieces.append(_words(said) if said else _get(choice, "text") or "")
                if reason := _get(choice, "finish_reason"):
                    self.attributes["gen_ai.response.finish_reasons"] = (str(reason),)
        elif kind == "chunk":  # From the client's `stream()` helper, whose other events repeat the chunks.
            return self.take(_get(value, "chunk"))
        elif kind in ("response.output_text.delta", "response.refusal.delta", "content_block_delta"):
            delta = _get(value, "delta")
            self.pieces.append(delta if isinstance(delta, str) else _get(delta, "text") or "")
        elif kind in ("response.output_item.added", "content_block_start"):
            self._take_item(_get(value, "item") or _get(value, "content_block"))
        elif _get(value, "object") == "response":
            for item in _get(value, "output") or ():
                self._take_item(item)
                self.pieces += [_words(item)] if _get(item, "type") == "message" else []
        elif parts := _get(content := _get(value, "content") or value, "parts"):  # Gemini's content, or ADK's event.
            said = [_get(part, "text") for part in parts if not _get(part, "thought")]
            if _get(content, "role") not in ("model", "user"):
                return False
            self.pieces += [] if _get(value, "partial") else [text for text in said if isinstance(text, str)]
        elif _get(value, "role") == "assistant" or kind in ("ai", "AIMessageChunk"):
            self.pieces.append(_words(value))
        elif not (isinstance(kind, str) and kind.startswith(("response.", "content", "message_", "tool_calls."))):
            return False
        self._note(_get(value, "response") or value)
        return True

    def _take_item(self, item: object) -> None:
        """What a model wrote before a tool that the provider ran is no part of its answer."""
        if _HOSTED.fullmatch(str(_get(item, "type"))):
            self.pieces.clear()

    def _note(self, response: object) -> None:
        usage = _get(response, "usage")
        found = {
            "gen_ai.response.id": _get(response, "id"),
            "gen_ai.response.model": _get(response, "model"),
            "gen_ai.usage.input_tokens": _get(usage, "prompt_tokens") or _get(usage, "input_tokens"),
            "gen_ai.usage.output_tokens": _get(usage, "completion_tokens") or _get(usage, "output_tokens"),
        }
        self.attributes |= {name: value for name, value in found.items() if value and isinstance(value, str | int)}


def said(value: object) -> tuple[str, str]:
    """The text of a model's response or of any other value, and the gap in it."""
    reply = Reply()
    return (reply.text, "") if reply.take(value) else capture(value)


def answer_in(result: Any) -> object:
    """The answer in what an agent returned: a framework's result, a graph's state, a history, or a record."""
    if type(result).__name__ in ("AgentRunResult", "GraphOutput"):
        result = named_field(result, ("output", "value"))
    if (named := named_field(result, _ANSWERS)) is not result:
        return named
    history = named_field(result, ("messages",))
    if is_conversation(history) and (last := read(history[-1:])):
        return last[0].text or "\n".join(returned.text for returned in last[0].results)
    is_events = isinstance(history, list) and history and hasattr(history[-1], "is_final_response")
    return history[-1] if is_events else result


def named_field(value: object, names: tuple[str, ...]) -> Any:
    """The field of a dict or a record that has one of the names, or else the whole value."""
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return next((fields[name] for name in names if fields.get(name) is not None), value)


def is_conversation(value: object) -> bool:
    if not isinstance(value, list | tuple):
        return False
    from drift_otel.conversation.messages import has_known_role

    return any(has_known_role({name: _get(item, name) for name in ("role", "type", "content")}) for item in value[:50])


def read(sent: object) -> "list[Message]":
    """The messages of a prompt. A string is the user's, and what is not a message is left out."""
    from drift_otel.conversation import messages

    if isinstance(sent, str):
        return [messages.Message("user", sent)]
    return messages.readable(as_data(sent)) if is_conversation(sent) else []


def in_parts(message: "Message") -> dict[str, Any]:
    """A message as the GenAI conventions write it."""
    parts = [{"type": "text", "content": message.text}] if message.text else []
    parts += [{"type": "tool_call", "id": c.id, "name": c.name, "arguments": c.arguments} for c in message.calls]
    parts += [{"type": "tool_call_response", "id": r.call_id, "response": r.text} for r in message.results]
    return {"role": message.role, "parts": parts}


def counted_elsewhere() -> bool:
    """Whether another instrumentor wraps the openai client, and so reports its tokens."""
    for module, owner, name in _CLIENT_METHODS:
        method = getattr(getattr(sys.modules.get(module), owner, None), name, None)
        while method is not None:
            wrapper = getattr(method, "_self_wrapper", None)
            if wrapper is not None and not str(getattr(wrapper, "__module__", "")).startswith("drift_otel"):
                return True
            method = getattr(method, "__wrapped__", None)
    return False


def _words(message: object) -> str:
    content = _get(message, "content") or _get(message, "refusal") or ""
    if isinstance(content, str):
        return content
    from drift_otel.conversation import messages

    texts = [part if isinstance(part, str) else _get(part, "text") or _get(part, "refusal") for part in content]
    parts = [said or {"type": _get(part, "type")} for said, part in zip(texts, content, strict=True)]
    return messages.read({"role": "assistant", "content": parts}).text


def _get(value: object, name: str) -> Any:
    try:
        return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    except Exception:
        return None
