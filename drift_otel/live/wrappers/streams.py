"""A client's stream, passed on with its whole API: while its call listens, or as an agent's answer."""

import inspect
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from typing import Any

import wrapt

from drift_otel.live.calls import Call
from drift_otel.live.values import replies


def is_answer(value: object) -> bool:
    """Whether an agent has returned a stream."""
    if isinstance(value, Iterator | AsyncIterator):
        return _is_plain(value) or value.__class__.__name__.endswith("Stream")
    return is_web_stream(value)


def is_web_stream(value: object) -> bool:
    """Starlette's and FastAPI's `StreamingResponse`, and those built like it."""
    return type(value).__name__.endswith("Response") and isinstance(getattr(value, "body_iterator", 0), AsyncIterable)


def as_generator(stream: Any) -> Any:
    if is_web_stream(stream):
        stream = stream.body_iterator
    if _is_generator(stream):
        return stream
    return (item for item in stream) if isinstance(stream, Iterator) else (item async for item in stream)


def in_place_of(stream: Any, items: Any) -> Any:
    """What the caller gets: `items`, with the rest of a client's stream API if the agent returned such a stream."""
    if is_web_stream(stream):
        stream.body_iterator = items
        return stream
    if _is_plain(stream):
        return items
    return _Answer(stream, items) if isinstance(stream, Iterator) else _AsyncAnswer(stream, items)


def _is_plain(stream: object) -> bool:
    """Whether it has nothing to offer but its items, as a generator or a `map` has."""
    return type(stream).__module__ in ("builtins", "itertools")


def _is_generator(value: object) -> bool:
    return inspect.isgenerator(value) or inspect.isasyncgen(value)


def follow(call: Call, response: Any) -> Any:
    """Ends the call with a whole response. For one still to be read, returns a proxy that ends it later."""
    if not call.open:
        return response
    with call.guard:
        if (proxy := _proxy_for(response)) is not None:
            call.stream()
            return proxy(response, call)
        if replies.is_raw(response):
            call.end(response.http_response.json() if response.http_response.is_success else None)
    call.end(response)
    return response


def _proxy_for(response: Any) -> "type[_Proxy] | None":
    kind = type(response)
    if kind is str or hasattr(kind, "model_dump"):
        return None
    if isinstance(response, Iterator):
        return _Stream
    if isinstance(response, AsyncIterator):
        return _AsyncStream
    if replies.is_raw(response):
        return None if replies.is_whole_json(response) else _Raw
    return _Manager if kind.__name__.endswith(("StreamManager", "ResponseContextManager")) else None


class _Proxy(wrapt.ObjectProxy):  # type: ignore[misc,type-arg,unused-ignore]
    def __init__(self, wrapped: Any, call: Call) -> None:
        super().__init__(wrapped)
        self._self_call = call
        self._self_handed_on = False

    def __del__(self) -> None:
        if not self._self_handed_on:
            self._self_call.end()

    def _hand_on(self, inner: Any) -> Any:
        if inner is self.__wrapped__:
            return self
        self._self_handed_on = True
        return follow(self._self_call, inner)

    def _end(self, error: BaseException | None) -> None:
        if error is None or isinstance(error, StopIteration | StopAsyncIteration):
            self._self_call.end()
        else:
            self._self_call.fail(error)

    def __enter__(self) -> Any:
        with self._self_call:  # The request may be sent only now, and a client's hook must see that it is this call.
            entered = self.__wrapped__.__enter__()
        return self._hand_on(entered)

    def __exit__(self, *details: Any) -> Any:
        self._end(None)
        return self.__wrapped__.__exit__(*details)

    async def __aenter__(self) -> Any:
        with self._self_call:
            entered = await self.__wrapped__.__aenter__()
        return self._hand_on(entered)

    async def __aexit__(self, *details: Any) -> Any:
        self._end(None)
        return await self.__wrapped__.__aexit__(*details)

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if name not in ("close", "aclose"):
            return found

        def close() -> Any:
            self._end(None)
            return found()

        return close


class _Manager(_Proxy):
    """Sends its request on entry, and gives the stream."""


class _Raw(_Proxy):
    def parse(self, **options: Any) -> Any:
        parsed = self.__wrapped__.parse(**options)
        return self._parse_async(parsed) if inspect.iscoroutine(parsed) else self._hand_on(parsed)

    async def _parse_async(self, parsing: Any) -> Any:
        return self._hand_on(await parsing)


class _Stream(_Proxy):
    def __iter__(self) -> "_Stream":
        return self

    def __next__(self) -> Any:
        try:
            chunk = next(self.__wrapped__)
        except BaseException as error:
            self._end(error)
            raise
        self._self_call.take(chunk)
        return chunk


class _AsyncStream(_Proxy):
    def __aiter__(self) -> "_AsyncStream":
        return self

    async def __anext__(self) -> Any:
        try:
            chunk = await anext(self.__wrapped__)
        except BaseException as error:
            self._end(error)
            raise
        self._self_call.take(chunk)
        return chunk


class _Answer(wrapt.ObjectProxy):  # type: ignore[misc,type-arg,unused-ignore]
    def __init__(self, stream: Any, items: Any) -> None:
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
    def __init__(self, stream: Any, items: Any) -> None:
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
