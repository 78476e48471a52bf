"""One chat message, from any dialect: OpenAI's Chat Completions and Responses, Anthropic's, or OTel's GenAI parts."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from drift_otel.conversation.values import Json, first, mapping, parsed, sequence, text
from drift_otel.errors import InputError
from drift_otel.text.lexicon import pattern

REDACTED = "its content was redacted"
NO_RESULT = "its result is not in the record"
HOSTED = "the provider ran this tool and kept its result to itself"

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "tool-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "tool-response", "ipython", "observation"), "tool"),
}
_MEDIA = re.compile(r"image|audio|video|file|blob|uri|document|screenshot")


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Result:
    call_id: str
    text: str
    name: str = ""
    error: bool = False
    gap: str = ""
    sources: tuple[str, ...] = ()


@dataclass(slots=True)
class Message:
    role: str
    """One of "system", "user", "assistant" or "tool"."""
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    """In an assistant's message, the results of tools that the provider ran."""
    gap: str = ""


def is_message(value: object) -> bool:
    record = mapping(value)
    return "messages" not in record and ("role" in record or _is_item(record))


def read(raw: object) -> Message:
    """Raises InputError for what is not a message."""
    if not isinstance(raw, dict):
        raise InputError("it is not an object")
    if "role" not in raw and _is_item(raw):
        return _item(raw)
    named = text(first(raw, "role", "type"))
    role = _ROLES.get(named.strip().lower())
    if role is None:
        raise InputError(f"its role {named[:40]!r} is unknown" if named else "it has no role")

    message = _content(role, first(raw, "content", "parts", "refusal"))
    for call in map(mapping, [*sequence(raw.get("tool_calls")), *filter(None, [raw.get("function_call")])]):
        message.calls.append(_call(call.get("id"), mapping(first(call, "function", "custom")) or call))
    if role == "tool" and not message.results:
        gap = message.gap or ("" if "content" in raw or "parts" in raw else NO_RESULT)
        failed = raw.get("is_error") is True or raw.get("status") == "error"
        result = Result(text(raw.get("tool_call_id")), message.text, text(raw.get("name")), failed, gap)
        return Message(role, results=[result])
    return message


def readable(listed: Iterable[object]) -> list[Message]:
    """The messages among the items. Left out are references to stored items, and roles of one provider's own."""
    found = []
    for raw in listed:
        with suppress(InputError):
            found.append(read(raw))
    return found


def replies(response: Json) -> list[object]:
    """The messages in a provider's response."""
    if choices := sequence(response.get("choices")):
        return [mapping(choices[0]).get("message")]
    return [response] if "role" in response else list(filter(is_message, sequence(response.get("output"))))


def principal(arguments: str) -> str:
    """The one argument that matters in a call to a sub-agent or to `final_answer`."""
    named = mapping(parsed(arguments))
    value = first(named, "answer", "subtask", "task", "prompt", "request", "input", "query")
    return text(next(iter(named.values())) if value is None and len(named) == 1 else value) or arguments


def is_redacted(content: str) -> bool:
    return pattern("redacted").match(content) is not None


def _is_item(record: Json) -> bool:
    kind = text(record.get("type"))
    return kind == "reasoning" or kind.endswith(("_call", "_call_output", "_list_tools"))


def _item(raw: Json) -> Message:
    """An item of the Responses API that is not a message."""
    kind, call_id = text(raw["type"]), text(first(raw, "call_id", "id"))
    if kind.endswith("_output"):
        return Message("tool", results=[_result(call_id, raw.get("output"))])
    if not kind.endswith("_call"):
        return Message("assistant")
    call = _call(call_id, {"name": kind.removesuffix("_call"), **raw})
    if "call_id" in raw:
        return Message("assistant", calls=[call])
    output = first(raw, "output", "outputs", "results", "error")
    failed = bool(raw.get("error")) or raw.get("status") == "failed"
    gap = HOSTED if output is None and not failed else ""
    return Message("assistant", calls=[call], results=[Result(call_id, text(output), error=failed, gap=gap)])


def _call(call_id: object, body: Json) -> Call:
    arguments = first(body, "arguments", "input", "args", "action", "queries", "code")
    return Call(text(call_id), text(body.get("name")), text(arguments))


def _result(call_id: object, content: object, error: bool = False) -> Result:
    inner = _content("tool", content)
    body = "\n\n".join(filter(None, [inner.text, *(result.text for result in inner.results)]))
    return Result(text(call_id), body, error=error, gap=inner.gap)


def _content(role: str, content: object) -> Message:
    message = Message(role)
    if isinstance(content, list) and all(isinstance(part, str) or "type" in mapping(part) for part in content):
        message.text = "\n".join(filter(None, [_take(message, part) for part in content]))
    else:
        message.text = text(content)
    if is_redacted(message.text):
        message.text, message.gap = "", REDACTED
    return message


def _take(message: Message, part: str | Json) -> str:
    """Adds a part's calls, results or gap to the message, and returns its text."""
    if isinstance(part, str):
        return part
    kind = text(part["type"])
    if kind in ("text", "input_text", "output_text", "refusal"):
        for cited in map(mapping, sequence(part.get("citations"))):
            if cited.get("type") == "web_search_result_location":  # The provider's excerpt, not the model's.
                excerpt = {"title": cited.get("title"), "url": cited.get("url"), "text": cited.get("cited_text")}
                message.results.append(Result("", text(excerpt), "web_search"))
        return text(first(part, "text", "content", "refusal"))
    if kind.endswith(("tool_use", "tool_call")):
        message.calls.append(_call(part.get("id"), part))
    elif kind == "web_search_tool_result":
        message.results.append(Result(text(part.get("tool_use_id")), "", gap=HOSTED))
    elif kind.endswith(("tool_result", "tool_call_response")):
        body = first(part, "content", "response", "result")
        message.results.append(_result(first(part, "tool_use_id", "id"), body, part.get("is_error") is True))
    elif kind == "search_result" or (kind == "document" and mapping(part.get("source")).get("type") == "text"):
        body = _content("tool", part.get("content") or mapping(part.get("source")).get("data")).text
        title = f"Title: {text(part['title'])}\n" if part.get("title") else ""
        message.results.append(Result("", title + body, kind))
    elif message.role == "assistant":
        pass  # Thinking, or something drawn: neither is a claim.
    elif _MEDIA.search(kind) and ("source" in part or "data" in part or kind in part or kind.startswith("input_")):
        message.gap = "it holds an image, a sound or a file, which is not read"
    else:
        return text(part)  # A tool's own record that happens to have a "type".
    return ""
