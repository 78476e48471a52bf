"""Lets the host fork or exit at any moment.

A child inherits every lock but only the forking thread. So a fork waits for the short stretches whose locks are not
ours to replace: imports, and native code. Our own locks and threads are replaced in the child.
"""

import _imp
import atexit
import os
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Protocol

_LONGEST_WAIT = 15.0
"""Seconds. The thread that is waited for may itself be waiting for the one that forks."""


class Renewable(Protocol):
    def after_fork(self) -> None: ...


_renewable: "weakref.WeakKeyDictionary[Renewable, None]" = weakref.WeakKeyDictionary()
_forking = threading.RLock()
_postponing: list[int] = []


def renew_in_child(holder: Renewable) -> None:
    """Has `holder.after_fork()` called in each child, for as long as it lives, and in the order of these calls."""
    _renewable[holder] = None


@contextmanager
def postponed() -> Iterator[None]:
    """No fork or exit happens inside this block, so keep it short. Any number of threads may be in it."""
    thread = threading.get_ident()
    if thread in _postponing:
        yield
        return
    with _forking:
        _postponing.append(thread)
    try:
        yield
    finally:
        _postponing.remove(thread)


def _another_thread_is_busy() -> bool:
    for thread, top in sys._current_frames().items():
        inner_first = (str(frame.f_globals.get("__name__")).partition(".")[0] for frame, _ in traceback.walk_stack(top))
        importing = "importlib" in inner_first and "drift_otel" in inner_first  # The second search goes on outwards.
        if thread != threading.get_ident() and (importing or thread in _postponing):
            return True
    return False


def _before() -> None:
    give_up_at = time.monotonic() + _LONGEST_WAIT
    _forking.acquire()
    _imp.acquire_lock()  # No import can begin while this is held.
    while _another_thread_is_busy() and time.monotonic() < give_up_at:
        _imp.release_lock()
        time.sleep(0.005)
        _imp.acquire_lock()


def _in_parent() -> None:
    _forking.release()
    _imp.release_lock()


def _in_child() -> None:
    _postponing[:] = [thread for thread in _postponing if thread == threading.get_ident()]
    _in_parent()
    if sys.version_info < (3, 12):
        _renew_cached_properties()
    for holder in list(_renewable):
        holder.after_fork()


def _renew_cached_properties() -> None:
    """Before Python 3.12 each has one lock for all instances, which is held while its value is computed."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("drift_otel.")]
    for kind in {value for module in modules for value in vars(module).values() if issubclass(type(value), type)}:
        for attribute in vars(kind).values():
            if type(attribute) is cached_property:
                vars(attribute)["lock"] = threading.RLock()


class _Exit:
    """Python ends a daemon thread that returns from C++ during shutdown in a way that aborts the process.

    `atexit` frees this once every handler has run, so the host's own handlers can still have their runs audited.
    """

    _is_exiting = False

    def __call__(self) -> None:
        self._is_exiting = True

    def __del__(self) -> None:
        give_up_at = time.monotonic() + _LONGEST_WAIT
        if self._is_exiting and _forking.acquire(timeout=_LONGEST_WAIT):
            while set(_postponing) - {threading.get_ident()} and time.monotonic() < give_up_at:
                time.sleep(0.005)


atexit.register(_Exit())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
