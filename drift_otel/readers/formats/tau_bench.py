"""The results of tau-bench (a "traj" for each task) and of tau2-bench (a list of "simulations")."""

from collections.abc import Iterator

from drift_otel.conversation import chat
from drift_otel.conversation.values import Json, first, mapping, parsed, sequence, text
from drift_otel.errors import InputError
from drift_otel.model.run import Run
from drift_otel.readers.formats import Format, each, separately

_RESULT = "API output: "


def _recognises(record: Json) -> bool:
    return ("traj" in record and "task_id" in record) or isinstance(record.get("simulations"), list)


def _runs(record: Json) -> Iterator[Run | InputError]:
    yield from separately("simulation", record["simulations"], _run) if "simulations" in record else [_run(record)]


def _run(record: Json) -> Run:
    """The task's instruction and its reward are never read. The agent does not see the calls that the user makes."""
    turns = [mapping(turn) for turn in sequence(first(record, "traj", "messages"))]
    turns = [mapping(inner) for turn in turns for inner in sequence(turn.get("tool_messages")) or [turn]]
    seen = [t for t in turns if t.get("requestor") != "user" and not (t.get("role") == "user" and t.get("tool_calls"))]
    if not seen:
        raise InputError("the task has no messages")
    trial = record.get("trial")
    return chat.run_of(text(record.get("task_id")) + (f"#{text(trial)}" if trial else ""), map(_message, seen))


def _message(turn: Json) -> Json:
    """The ReAct agent writes each call, and each reply to the user, as JSON after "Action:"."""
    said = text(turn.get("content"))
    if turn.get("role") == "tool":
        return {"tool_call_id": turn.get("id"), "is_error": turn.get("error"), **turn}
    if turn.get("role") == "user" and said.startswith(_RESULT):
        return {"role": "tool", "content": said.removeprefix(_RESULT)}
    thought, label, written = said.rpartition("Action:")
    if turn.get("role") != "assistant" or not label or "name" not in (action := mapping(parsed(written))):
        return turn
    if action["name"] == "respond":
        return {"role": "assistant", "content": mapping(action.get("arguments")).get("content")}
    return {"role": "assistant", "content": thought, "tool_calls": [action]}


FORMAT = Format("tau-bench", _recognises, each(_runs))
