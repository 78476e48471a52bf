"""Hooks for agents that cannot be edited. An integration is one module, loaded when the program imports its target.

Each has `install(target)`, which returns the name of what it hooked, or "" if the module is not what it is for.
"""

import functools
import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import wrapt

from drift_otel.integrations import saving

if TYPE_CHECKING:
    from drift_otel.gate.policy import Mode
    from drift_otel.model.report import Report

_TARGETS = (
    ("src.core.orchestrator", "frameworks.miroflow"),
    ("src.core.orchestrator", "frameworks.mirothinker"),
    ("smolagents.agents", "frameworks.smolagents"),
    ("oagents.agents", "frameworks.smolagents"),
    ("openai", "clients.openai"),
)

on_hooked: list[Callable[[str], object]] = []
_hooked: list[str] = []
_out: Path | None = None


def instrument(*, gate: "Mode | None" = None, out: str | os.PathLike[str] | None = None) -> list[str]:
    """Hooks MiroFlow, MiroThinker, smolagents, OAgents and the openai client in this process, now or on import.

    Returns the names of those that are hooked so far. An argument that is not given leaves its setting as it is.

    Args:
        gate: What is done about each run's final answer: "flag" (the default), "block", "revise" or "edit".
        out: A folder in which each run's report is saved as the run ends.
    """
    from drift_otel import config
    from drift_otel.gate.policy import Gate

    global _out
    mode = config.default_gate if gate is None else Gate(gate).mode
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
        _out = Path(out).resolve()
    config.default_gate = mode
    if _save not in config.listeners:
        config.listeners.append(_save)
    watch_imports()
    return list(_hooked)


@functools.cache
def watch_imports() -> None:
    for target, integration in _TARGETS:
        wrapt.register_post_import_hook(functools.partial(_install, integration), target)


def _install(integration: str, target: ModuleType) -> None:
    from drift_otel.live.guard import Guard

    with Guard(f"hooking {target.__name__}"):
        if name := import_module(f"{__name__}.{integration}").install(target):
            _hooked.append(name)
            for tell in on_hooked:
                tell(name)


def _save(report: "Report", _: object) -> None:
    if _out is not None:
        saving.save(report, _out)
