"""MiroFlow (MiroMindAI/MiroFlow), whose package is named `src`."""

from types import ModuleType
from typing import Any

from drift_otel.conversation import miro
from drift_otel.integrations.frameworks.orchestrator import OrchestratorHooks, Task


def install(target: ModuleType) -> str:
    return _Hooks().install(target.Orchestrator) if hasattr(target, "LLMProviderClientBase") else ""


class _Hooks(OrchestratorHooks):
    name = "MiroFlow"

    def response(self, returned: Any) -> Any:
        return returned

    def answer(self, task: Task) -> str:
        """The summary that is returned has another model's extraction appended. Of that, only the box counts."""
        _, boxed = task.returned
        return miro.answer(task.last_reply, boxed)

    def withheld(self, returned: Any, notice: str, marker: str) -> tuple[str, str]:
        return notice, marker  # A benchmark that is resumed runs a task again if its box is empty.
