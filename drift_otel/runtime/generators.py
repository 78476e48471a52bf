"""Runs a generator inside a scope, forwarding `send`, `throw` and `close`."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any, TypeVar

from drift_otel.runtime.scope import Scope

S = TypeVar("S", bound=Scope)


def relay(
    begin: Callable[[], S],
    items: Callable[[S], Generator[Any, Any, Any]],
    take: Callable[[S, Any], object],
    finish: Callable[[S], object],
) -> Generator[Any, Any, Any]:
    """The scope begins with the first `next`, and is current only while its `items` run."""
    scope = begin()
    with scope:
        inner = items(scope)
    resume: Callable[[Any], Any] = inner.send
    value: Any = None
    while True:
        with scope:
            try:
                item = resume(value)
            except StopIteration as stop:
                value = stop.value
                break
            scope.suspend()
        take(scope, item)
        try:
            resume, value = inner.send, (yield item)
        except GeneratorExit:
            with scope:
                inner.close()
                raise
        except BaseException as error:
            resume, value = inner.throw, error
    finish(scope)
    return value


async def relay_async(
    begin: Callable[[], S],
    items: Callable[[S], AsyncGenerator[Any, Any]],
    take: Callable[[S, Any], object],
    finish: Callable[[S], Awaitable[object] | None],
) -> AsyncGenerator[Any, Any]:
    scope = begin()
    with scope:
        inner = items(scope)
    resumed = _first(inner)
    while True:
        with scope:
            try:
                item = await resumed
            except StopAsyncIteration:
                break
            scope.suspend()
        take(scope, item)
        try:
            resumed = inner.asend((yield item))
        except GeneratorExit:
            with scope:
                await inner.aclose()
                raise
        except BaseException as error:
            resumed = inner.athrow(error)
    if (finishing := finish(scope)) is not None:
        await finishing


def _first(inner: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Hides `inner` from the event loop, which would otherwise close it at the same time as we do."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


async def let_the_loop_run() -> None:
    """Between held items, so that a long burst stalls nothing and a server notices a client that has gone."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return  # Some other library than asyncio drives this coroutine.
    await asyncio.sleep(0)
