"""An agent's answer that is a stream: a generator, or a model's stream that the agent hands on."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from typing import Any

import wrapt

from drift_otel.live import replies
from drift_otel.live.capture import capture


def is_stream(value: object) -> bool:
    if inspect.isgenerator(value) or inspect.isasyncgen(value):
        return True
    return isinstance(value, Iterator | AsyncIterator) and value.__class__.__name__.endswith("Stream")


def as_generator(stream: Any) -> Any:
    if inspect.isgenerator(stream) or inspect.isasyncgen(stream):
        return stream
    return (item for item in stream) if isinstance(stream, Iterator) else (item async for item in stream)


def in_place_of(stream: Any, items: Any) -> Any:
    """What the caller gets: `items`, with the rest of a client's stream API if the agent returned such a stream."""
    if inspect.isgenerator(stream) or inspect.isasyncgen(stream):
        return items
    return _Answer(stream, items) if isinstance(stream, Iterator) else _AsyncAnswer(stream, items)


def joined(items: list[Any]) -> tuple[str, str]:
    """The text that the items spell, and the gap in it."""
    reply, gap = replies.Reply(), ""
    for item in items:
        if not reply.take(item):
            text, lost = capture(item)
            reply.take(text if isinstance(item, bytes) else f"{text}\n")
            gap = gap or lost
    return reply.text, gap


class _Answer(wrapt.ObjectProxy):  # type: ignore[misc,type-arg,unused-ignore]
    def __init__(self, stream: Any, items: Generator[Any, Any, Any]) -> None:
        super().__init__(stream)
        self._self_items = items

    def __iter__(self) -> "_Answer":
        return self

    def __next__(self) -> Any:
        return next(self._self_items)

    def __enter__(self) -> "_Answer":
        self.__wrapped__.__enter__()
        return self

    def __exit__(self, *details: Any) -> Any:
        self._self_items.close()
        return self.__wrapped__.__exit__(*details)


class _AsyncAnswer(wrapt.ObjectProxy):  # type: ignore[misc,type-arg,unused-ignore]
    def __init__(self, stream: Any, items: AsyncGenerator[Any, Any]) -> None:
        super().__init__(stream)
        self._self_items = items

    def __aiter__(self) -> "_AsyncAnswer":
        return self

    async def __anext__(self) -> Any:
        return await anext(self._self_items)

    async def __aenter__(self) -> "_AsyncAnswer":
        await self.__wrapped__.__aenter__()
        return self

    async def __aexit__(self, *details: Any) -> Any:
        await self._self_items.aclose()
        return await self.__wrapped__.__aexit__(*details)
