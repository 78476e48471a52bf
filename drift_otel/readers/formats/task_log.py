"""MiroFlow's and MiroThinker's task logs: the main agent's messages, and each sub-agent's apart from them."""

from dataclasses import replace

from drift_otel.conversation import chat, delegation, miro
from drift_otel.conversation.messages import Message
from drift_otel.conversation.values import Json, first, mapping, text
from drift_otel.errors import InputError
from drift_otel.model.run import Run, Step
from drift_otel.readers.formats import Format, each

_EXTRACTED = "LLM extracted final answer:"


def to_run(record: Json) -> Run:
    """A step's id is its message's index, behind the session's name for a sub-agent. `ground_truth` is never read."""
    history = _history(record["main_agent_message_history"], "the main agent")
    while history and history[-1].role == "assistant" and history[-1].text.startswith(_EXTRACTED):
        history.pop()  # Another model's words, put in as the agent's. Its box is `final_boxed_answer`.
    steps = chat.Conversation().whole((str(index), message) for index, message in enumerate(history))

    status, boxed = text(record.get("status")), text(record.get("final_boxed_answer"))
    notes: tuple[str, ...] = ()
    if steps and steps[-1].kind == "answer":
        summary = steps[-1].output
        is_over = bool(boxed) or status in ("", "completed", "success")
        steps[-1] = replace(steps[-1], output=miro.answer(summary, boxed), kind="answer" if is_over else "llm")
    elif said := miro.answer("", boxed):
        steps.append(Step("answer", "answer", said))
    if not any(step.kind == "answer" for step in steps) and status:
        notes = (f'The log\'s status is "{status[:40]}".',)
    if not history:
        steps.insert(0, Step("question", "user", text(mapping(record.get("input")).get("task_description"))))

    helpers = []
    for session, recorded in mapping(record.get("sub_agent_message_history_sessions")).items():
        listed = ((f"{session}.{i}", message) for i, message in enumerate(_history(recorded, session[:40])))
        helpers.append(delegation.Session(session.rpartition("_")[0] or session, chat.Conversation().whole(listed)))
    return chat.finished(Run(text(record.get("task_id")), tuple(delegation.nest(steps, helpers)), notes))


def was_correct(record: Json) -> bool | None:
    """What the benchmark's own judge made of the answer. It serves the summary alone, and is no part of the run."""
    return {"CORRECT": True, "INCORRECT": False}.get(text(first(record, "judge_result", "final_judge_result")).upper())


def _history(recorded: object, whose: str) -> list[Message]:
    listed = recorded.get("message_history", []) if isinstance(recorded, dict) else recorded or []
    if not isinstance(listed, list):
        raise InputError(f"the history of {whose} must be a list of messages")
    try:
        return chat.read_all(listed)
    except InputError as error:
        raise InputError(f"in the history of {whose}, {error}") from None


FORMAT = Format("MiroFlow", lambda record: "main_agent_message_history" in record, each(lambda r: [to_run(r)]))
