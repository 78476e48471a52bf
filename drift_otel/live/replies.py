"""What was sent to a model and what it said, whole or a chunk at a time."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from drift_otel.live.capture import as_data, capture

if TYPE_CHECKING:
    from drift_otel.conversation.messages import Message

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
        elif _get(value, "object") == "response":
            self.pieces += [_words(item) for item in _get(value, "output") or () if _get(item, "type") == "message"]
        elif _get(value, "role") == "assistant" or kind in ("ai", "AIMessageChunk"):
            self.pieces.append(_words(value))
        elif not (isinstance(kind, str) and kind.startswith(("response.", "content", "message_", "tool_calls."))):
            return False
        self._note(_get(value, "response") or value)
        return True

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
