"""Marks a judge's own requests, so that nothing which watches the agent's client takes them for the agent's."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_own = ContextVar("drift_otel_own_call", default=False)


def is_own_call() -> bool:
    return _own.get()


@contextmanager
def own_call() -> Iterator[None]:
    """Our hooks ask `is_own_call`. Other instrumentors honour OpenTelemetry's key."""
    from opentelemetry import context

    suppressed = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
    token = _own.set(True)
    try:
        yield
    finally:
        _own.reset(token)
        context.detach(suppressed)
