"""An ONNX Runtime session that survives a fork, on a graph that is rebuilt when its file is damaged."""

import ctypes
import hashlib
import os
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from drift_otel import forks
from drift_otel.judges.local import store


class Session:
    """Safe to share between threads. `build` gives the serialised graph, which is kept as `<key>.onnx`."""

    def __init__(self, key: str, build: Callable[[], bytes]) -> None:
        self._path, self._build = store.assets() / f"{key}.onnx", build
        self._native: Any = None
        self._opening = threading.Lock()
        forks.renew_in_child(self)
        self._opened()

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        native = self._opened()
        with forks.postponed():
            return list(native.run(None, inputs))

    def after_fork(self) -> None:
        """The parent's session would wait for its threads when it is freed, even at exit, so it never is."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._native))
        self._native, self._opening = None, threading.Lock()

    def _opened(self) -> Any:
        with self._opening:
            if self._native is None:
                with suppress(Exception):  # ONNX Runtime's errors share no narrower class.
                    if _may_be_whole(self._path):
                        self._open(str(self._path))
            if self._native is None:
                graph = self._build()
                try:
                    _save(self._path, graph)
                except OSError:  # A cache that is full or read-only costs a build at each start.
                    self._open(graph)
                else:
                    self._open(str(self._path))  # A session keeps the bytes that it is given.
            return self._native

    def _open(self, graph: str | bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Idle threads leave the host be.
        with forks.postponed():
            self._native = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _may_be_whole(path: Path) -> bool:
    """A graph that has no digest beside it is left to ONNX Runtime to judge."""
    digest = path.with_suffix(".sha256")
    return store.is_intact(path, digest.read_bytes().hex()) if digest.exists() else path.exists()


def _save(path: Path, graph: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        for target, content in ((path.with_suffix(".sha256"), hashlib.sha256(graph).digest()), (path, graph)):
            Path(scratch, target.name).write_bytes(content)
            os.replace(Path(scratch, target.name), target)
