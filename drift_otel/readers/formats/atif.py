"""The Agent Trajectory Interchange Format, version 1. One of its steps holds a message, its calls and their results."""

from collections.abc import Iterator

from drift_otel.conversation import chat, delegation, messages
from drift_otel.conversation.values import Json, first, mapping, sequence, text
from drift_otel.errors import InputError
from drift_otel.model.run import Run, Step
from drift_otel.readers.formats import Format, each

_FINISHING = ("finish", "submit")


def _runs(record: Json) -> Iterator[Run]:
    if not record["schema_version"].startswith("ATIF-v1"):
        raise InputError(f"the trajectory is in {record['schema_version'][:20]}, and only ATIF-v1 is read")
    if not sequence(record.get("steps")):
        raise InputError('"steps" must be a list of at least one step')
    steps, later = _steps(record, ""), text(record.get("continued_trajectory_ref"))
    notes = (f"The trajectory goes on in {later[:200]}.",) if later else ()
    yield chat.finished(Run(text(first(record, "trajectory_id", "session_id")), tuple(steps), notes))


def _steps(trajectory: Json, prefix: str) -> list[Step]:
    """A sub-agent's trajectory is read if it is embedded. One in another file leaves a gap."""
    listed = [mapping(step) for step in sequence(trajectory.get("steps"))]
    tools = dict(pair for step in listed for pair in _delegations(step))
    sessions = [
        delegation.Session(tools.get(text(inner.get("trajectory_id")), ""), _steps(inner, f"{prefix}agent{number}."))
        for number, inner in enumerate(map(mapping, sequence(trajectory.get("subagent_trajectories"))), 1)
    ]
    return delegation.nest(chat.steps_of((raw for step in listed for raw in _messages(step)), prefix), sessions)


def _delegations(step: Json) -> Iterator[tuple[str, str]]:
    """The id of each sub-agent's trajectory, with the name of the tool that called it."""
    names = {text(call["id"]): text(call.get("function_name")) for call in _calls(step)}
    for result in _results(step):
        for reference in map(mapping, sequence(result.get("subagent_trajectory_ref"))):
            yield text(reference.get("trajectory_id")), names.get(text(result.get("source_call_id")), "")


def _calls(step: Json) -> list[Json]:
    return [{**call, "id": call.get("tool_call_id")} for call in map(mapping, sequence(step.get("tool_calls")))]


def _results(step: Json) -> list[Json]:
    return [mapping(result) for result in sequence(mapping(step.get("observation")).get("results"))]


def _messages(step: Json) -> Iterator[Json]:
    calls = [{**c, "name": "final_answer"} if c.get("function_name") in _FINISHING else c for c in _calls(step)]
    source = text(step.get("source")).strip().lower()
    yield {"role": "assistant" if source == "agent" else source, "content": step.get("message"), "tool_calls": calls}
    for result in _results(step):
        is_report = bool(result.get("subagent_trajectory_ref"))
        yield {"role": "tool", "tool_call_id": result.get("source_call_id"), **result, messages.IS_REPORT: is_report}


FORMAT = Format("ATIF", lambda record: text(record.get("schema_version")).startswith("ATIF-"), each(_runs))
