"""Notices a request to a model that no hook sees and no run encloses, in the common HTTP libraries."""

import functools
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

import wrapt

_MODEL_PATH = re.compile(
    r"(?:/chat/completions|/v1/(?:responses|messages|completions)|/(?:api|v[12])/chat|/api/generate"
    r"|/threads(?:/[^/]+)?/runs|:(?:stream)?(?:generateContent|rawPredict)|/model/.+/(?:converse|invoke)[\w-]*)/?$",
    re.IGNORECASE,
)
_METHODS = {
    "httpx": ("Client.send", "AsyncClient.send"),
    "httpx2": ("Client.send", "AsyncClient.send"),
    "http.client": ("HTTPConnection.putrequest",),
    "aiohttp": ("ClientSession._request",),
}


def watch(tell: Callable[[str], object]) -> None:
    def notice(library: str, send: Any, _: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with suppress(Exception):
            given = [*args, *kwargs.values()]
            method, address = (given[0].method, given[0].url) if library.startswith("httpx") else given[:2]
            found = _MODEL_PATH.search(urlsplit(str(address)).path) if method.upper() == "POST" else None
            if found and not _is_seen():
                path = re.sub(r"(?<=/model/).+(?=/)|(?<=/threads/)[^/]+(?=/)", "...", found.group())
                tell(f"a request to {path} was sent through {library} by a client that is not hooked")
        return send(*args, **kwargs)

    def patch(library: ModuleType) -> None:
        for method in _METHODS[library.__name__]:
            with suppress(AttributeError):
                wrapt.wrap_function_wrapper(library, method, functools.partial(notice, library.__name__))

    for library in _METHODS:
        wrapt.register_post_import_hook(patch, library)


def _is_seen() -> bool:
    """Inside a run the answer is gated, whoever wrote it. Nothing is imported for a process that has no hooks yet."""
    judging, hooking, recorder = (
        sys.modules.get(f"drift_otel.{name}") for name in ("judges.calls", "integrations.hooking", "live.recorder")
    )
    is_sending = (judging and judging.is_own_call()) or (hooking and hooking.sending.get())
    return bool(is_sending or (recorder and recorder.current_agent()))
