"""MiroThinker (MiroMindAI/MiroThinker), whose package is named `src`, as MiroFlow's is."""

import re
from types import ModuleType
from typing import Any

from drift_otel.conversation import miro
from drift_otel.integrations.frameworks.orchestrator import OrchestratorHooks, Task
from drift_otel.live.agents import Agent

_SUMMARY = re.compile(r"={30} Final Answer ={30}\n(.*)\n-{20} Extracted Result -{20}", re.DOTALL)
_NO_BOX = "No \\boxed{} content found"
_OUT_OF_TURNS = "Task incomplete"


def install(target: ModuleType) -> str:
    is_ours = hasattr(target, "BaseClient") and hasattr(target, "ToolManager")
    return _Hooks().install(target.Orchestrator) if is_ours else ""


class _Hooks(OrchestratorHooks):
    name = "MiroThinker"

    def response(self, returned: Any) -> Any:
        response, _history = returned
        return response

    def opening(self, agent: Agent, prompt: str) -> None:
        """An attached file is written out after the task."""
        if attached := miro.question(prompt).removeprefix(agent.task.strip()).strip():
            agent.record("source", attached, name="attachment")

    def answer(self, task: Task) -> str:
        summary, boxed, _ = task.returned
        if summary.startswith(_OUT_OF_TURNS):
            return ""
        own = _SUMMARY.search(summary)
        return miro.answer((own[1] if own else summary).rpartition("</think>")[2].strip(), boxed)

    def withheld(self, returned: Any, notice: str, marker: str) -> tuple[str, str, str | None]:
        """A box that says there is none stays, with the notes on the failure: the harness retries on seeing it."""
        _, boxed, notes = returned
        return notice, boxed if boxed.startswith(_NO_BOX) else marker, notes
