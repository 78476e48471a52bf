"""Inspect's evaluation logs: one JSON document with all samples, or a `.eval` archive with a file for each."""

from collections.abc import Container, Iterator
from typing import Any

from drift_otel.conversation import chat, delegation, messages
from drift_otel.conversation.values import Json, first, mapping, sequence, text
from drift_otel.errors import InputError
from drift_otel.model.run import Run
from drift_otel.readers.formats import Foreign, Format, each, separately


def _recognises(record: Json) -> bool:
    return {"epoch", "target", "messages"} <= record.keys() or (
        "version" in record and "task" in mapping(record.get("eval"))
    )


def _runs(record: Json) -> Iterator[Run | InputError]:
    if "messages" in record:
        yield _run(record)
    elif record.get("samples"):
        yield from separately("sample", record["samples"], _run)
    else:
        yield Foreign("this Inspect log has no samples; run the task without --no-log-samples")


def _run(sample: Json) -> Run:
    """The sample's target and scores are never read."""
    sessions = _sub_agents(sample)
    steps = chat.steps_of(_message(mapping(raw), sessions.keys()) for raw in sequence(sample.get("messages")))
    epoch = sample.get("epoch")
    run_id = text(sample.get("id")) + ("" if epoch in (None, 1) else f"#{text(epoch)}")
    stopped = first(mapping(sample.get("error")), "message") or first(mapping(sample.get("limit")), "type")
    notes = (f"Inspect stopped the sample: {text(stopped)[:200]}",) if stopped else ()
    return chat.finished(Run(run_id, tuple(delegation.nest(steps, [s for s in sessions.values() if s.steps])), notes))


def _sub_agents(sample: Json) -> dict[str, delegation.Session]:
    """By the id of each call to an agent as a tool, that agent's own tool results. Only the events have them."""
    events = [mapping(event) for event in sequence(sample.get("events"))]
    calls = [event for event in events if event.get("event") == "tool"]
    agents = {text(c["agent_span_id"]): c for c in calls if c.get("agent_span_id") and not c.get("agent")}
    sessions = {text(c.get("id")): delegation.Session(text(c.get("function")), []) for c in agents.values()}
    within: dict[str, delegation.Session | None] = {}
    for span in (event for event in events if event.get("event") == "span_begin"):
        own = sessions[text(agents[span_id].get("id"))] if (span_id := text(span.get("id"))) in agents else None
        within[span_id] = within.get(text(span.get("parent_id"))) or own
    for number, call in enumerate(calls):
        session = within.get(text(call.get("span_id")))
        if session and not call.get("agent_span_id") and call.get("function") != "submit":
            call = _resolved(call, mapping(sample.get("attachments")))
            made = {"role": "assistant", "tool_calls": [call]}
            returned = {**call, "role": "tool", "tool_call_id": call.get("id"), "content": call.get("result")}
            session.steps.extend(chat.steps_of([made, _message(returned, ())], f"event{number}."))
    return sessions


def _resolved(value: Any, attachments: Json) -> Any:
    """Events refer to their long texts."""
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    return attachments.get(value.removeprefix("attachment://"), value) if isinstance(value, str) else value


def _message(message: Json, delegated: Container[str]) -> Json:
    """Inspect's agents answer by calling `submit`."""
    if message.get("role") != "tool":
        calls = [mapping(call) for call in sequence(message.get("tool_calls"))]
        return {
            **message,
            "tool_calls": [{**c, "name": "final_answer"} if c.get("function") == "submit" else c for c in calls],
        }
    error = mapping(message.get("error"))
    return {
        **message,
        "content": message.get("content") or error.get("message"),
        "name": message.get("function"),
        "is_error": bool(error),
        messages.IS_REPORT: text(message.get("tool_call_id")) in delegated,
    }


FORMAT = Format("Inspect", _recognises, each(_runs), archived=("samples/*.json",))
