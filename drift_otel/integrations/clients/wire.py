"""What a model's endpoint sent back, read without disturbing the program that asked for it."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import wrapt

from drift_otel.conversation.values import Json, mapping, parsed, sequence, text


def http_response(result: Any) -> Any:
    """The HTTP response behind a stream or a raw response. None for a result that the client has already parsed."""
    if hasattr(type(result), "model_dump"):
        return None
    return getattr(result, "http_response", None) or getattr(result, "response", None)


def whole(body: str) -> Json:
    """A body as one response, whether it was sent whole or as events."""
    if body.lstrip().startswith("{"):
        return mapping(parsed(body))
    # Not `splitlines`: JSON may hold U+2028 as it is.
    events = [mapping(parsed(line[5:])) for line in body.split("\n") if line.startswith("data:")]
    if any(event.get("type") == "message_start" for event in events[:5]):
        return _message(events)
    last = next((event["response"] for event in reversed(events) if "response" in event), None)
    return _joined(events, "[DONE]" in body[-20:]) if last is None else mapping(last)


def is_finished(response: Json) -> bool:
    """False for a stream that was broken off, and for a response that is still running in the background."""
    return response.get("status") not in ("queued", "in_progress")


def _message(events: list[Json]) -> Json:
    """Anthropic's message, from its events."""
    message: Json = {"status": "in_progress"}
    blocks: dict[object, Json] = {}
    written: defaultdict[tuple[object, str], list[str]] = defaultdict(list)
    for event in events:
        kind, index, delta = event.get("type"), event.get("index"), mapping(event.get("delta"))
        if kind == "message_start":
            message |= mapping(event.get("message"))
        elif kind == "message_delta":
            usage = mapping(message.get("usage")) | mapping(event.get("usage"))
            message |= {**delta, "usage": usage, "status": "completed"}
        elif kind == "content_block_start":
            blocks[index] = mapping(event.get("content_block"))
        elif "citation" in delta:
            blocks[index]["citations"] = [*sequence(blocks[index].get("citations")), delta["citation"]]
        elif piece := delta.get("text") or delta.get("partial_json"):
            written[index, "text" if "text" in delta else "input"].append(text(piece))
    for (index, name), pieces in written.items():
        blocks[index][name] = (text(blocks[index].get(name)) if name == "text" else "") + "".join(pieces)
    return {**message, "content": list(blocks.values())}


def _joined(chunks: list[Json], is_done: bool) -> Json:
    response: Json = {}
    words: list[str] = []
    calls: dict[object, Json] = {}
    reason = None
    for chunk in chunks:
        response |= {name: chunk[name] for name in ("id", "model", "usage") if chunk.get(name)}
        for choice in (choice for choice in map(mapping, sequence(chunk.get("choices"))) if not choice.get("index")):
            delta, reason = mapping(choice.get("delta")), choice.get("finish_reason") or reason
            words.append(text(delta.get("content") or delta.get("refusal")))
            parts = sequence(delta.get("tool_calls")) or [{"function": f} for f in [delta.get("function_call")] if f]
            for part in map(mapping, parts):
                call = calls.setdefault(part.get("index"), {"id": part.get("id"), "name": "", "arguments": ""})
                for name in ("name", "arguments"):
                    call[name] += text(mapping(part.get("function")).get(name))
    message = {"role": "assistant", "content": "".join(words), "tool_calls": list(calls.values())}
    status = "completed" if reason or is_done else "in_progress"
    return {**response, "status": status, "choices": [{"message": message, "finish_reason": reason}]}


class Tap(wrapt.ObjectProxy):  # type: ignore[misc,type-arg,unused-ignore]
    """Stands in for an HTTP response's byte stream, below all the ways in which the client lets a body be read."""

    def __init__(self, response: Any, on_close: Callable[[Callable[[], str]], Any]) -> None:
        super().__init__(response.stream)
        self._self_chunks: list[bytes] = []
        self._self_kind, self._self_headers, self._self_on_close = type(response), response.headers, on_close

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self.__wrapped__:
            self._self_chunks.append(chunk)
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self.__wrapped__:
            self._self_chunks.append(chunk)
            yield chunk

    def close(self) -> None:
        self.__wrapped__.close()
        self._self_on_close(self._body)

    async def aclose(self) -> None:
        await self.__wrapped__.aclose()
        await self._self_on_close(self._body)

    def _body(self) -> str:
        """The HTTP library undoes any compression."""
        return str(self._self_kind(200, headers=self._self_headers, content=b"".join(self._self_chunks)).text)
