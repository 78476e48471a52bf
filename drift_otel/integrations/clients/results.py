"""Adds the tool results in a prompt to a run, unless a decorator has recorded them already."""

from dataclasses import dataclass, field

from drift_otel.conversation.values import parsed, text
from drift_otel.integrations.hooking import at
from drift_otel.live.agents import Agent
from drift_otel.live.recorder import RECORDER
from drift_otel.model.run import Step

_SHORTEST_MATCH = 20
"""A shorter text may be inside another by chance."""


@dataclass(slots=True)
class _Seen:
    results: set[int] = field(default_factory=set)
    outputs: set[int] = field(default_factory=set)
    """Of the results that were added from messages."""
    steps: int = 0
    """How many steps the run had after the agent's last request."""


def record_new(agent: Agent, steps: list[Step]) -> None:
    """A conversation repeats its results in every request. Those that are new answer calls made since the last."""
    with agent.recording.lock:
        seen: _Seen = agent.notes.setdefault("results", _Seen())
        recorded = list(agent.recording.steps.values())
        unclaimed = [step for step in recorded[seen.steps :] if _was_returned_to(agent, step)]
        known = {hash(step.output) for step in recorded if step.output and step.kind != "llm"} - seen.outputs
        unmatched = []
        for step in steps:
            key = hash((step.name, step.input, step.output))
            if step.kind in ("tool", "handoff") and key not in seen.results:
                seen.results.add(key)
                if same := next((other for other in unclaimed if _is_same(other, step)), None):
                    unclaimed.remove(same)
                elif hash(step.output) not in known:
                    unmatched.append(step)
        may_be_report = any(other.kind == "handoff" for other in unclaimed)
        spoken = {other.output for other in recorded if other.kind == "llm" and other.output}
        for step in unmatched:
            record(agent, step, is_opinion=may_be_report or step.output in spoken)
            seen.outputs.add(hash(step.output))
        seen.steps = len(agent.recording.steps)


def record(agent: Agent, step: Step, is_opinion: bool = False) -> None:
    """Adds a step that was read from messages, or kept from an earlier run."""
    if step.kind == "handoff":
        with at(agent.place()):
            RECORDER.start_agent(step.name, step.input).end(step.output, step.gap)
    else:
        name = "system" if step.kind == "user" else step.name  # The run has its question already.
        opinion = True if is_opinion and step.kind == "tool" else step.opinion
        agent.record(step.kind, step.output, step.input, name, error=step.error, opinion=opinion, gap=step.gap)


def _was_returned_to(agent: Agent, step: Step) -> bool:
    if step.kind == "handoff":
        return step.agent.rpartition("/")[0] == agent.path
    return step.kind == "tool" and step.agent == agent.path


def _is_same(recorded: Step, sent: Step) -> bool:
    """The model may know a function by another name, and be sent its result wrapped, shortened or as JSON."""
    if recorded.name == sent.name or parsed(recorded.output) == parsed(sent.output):
        return True
    ours, theirs = recorded.output.strip(), text(parsed(sent.output)).strip()
    if min(len(ours), len(theirs)) < _SHORTEST_MATCH:
        return False
    return ours in theirs or theirs in ours or text([ours])[2:-2] in theirs
