"""Chat logs: a list of messages, in which the tool results are the evidence."""

import re
from collections.abc import Iterable
from dataclasses import replace

from drift_otel.errors import InputError
from drift_otel.readers import messages
from drift_otel.readers.messages import Call, Message, Result
from drift_otel.readers.values import Json, first, mapping, parsed, sequence, text
from drift_otel.run import Run, Step

UNSEEN_AGENT = "the sub-agent's own steps are not in the record"

_WRITTEN_CALL = re.compile(r"<(use_mcp_tool|tool_call)>((?:(?!<\1>).)*?)</\1>", re.DOTALL)
_WRITTEN_RESULT = re.compile(r"<(tool_response|tool_result)>((?:(?!<\1>).)*?)</\1>", re.DOTALL)
_AGENT_TOOL = re.compile(r"agent-|delegate|(?!get|list|find|create|update|transfer).*(?:_agent$|sub_?agent)", re.I)


def recognises(record: Json) -> bool:
    return "messages" in _request(record) or any(map(messages.is_message, sequence(_request(record).get("input"))))


def to_run(record: Json, default_id: str = "run") -> Run:
    """A conversation, or a request with its response. No other field but the id is read, so no label gets in."""
    request = _request(record)
    listed = parsed(first(request, "messages", "input"))
    if not isinstance(listed, list) or not listed:
        raise InputError('"messages" must be a list of at least one message')
    steps = steps_from([*listed, *replies(mapping(record.get("response")) or record)])
    if system := first(request, "system", "instructions"):
        steps.insert(
            0, Step("system", "user", messages.read({"role": "system", "content": system}).text, name="system")
        )
    return Run(text(first(record, "id", "run_id", "task_id", "custom_id")) or default_id, tuple(steps))


def steps_from(listed: Iterable[object]) -> list[Step]:
    """The steps of a whole conversation. Their ids are the messages' indices."""
    return Conversation().whole((str(index), message) for index, message in enumerate(read_all(listed)))


def read_all(listed: Iterable[object]) -> list[Message]:
    found: list[Message] = []
    for raw in listed:
        try:
            found.append(messages.read(raw))
        except InputError as error:
            raise InputError(f"message {len(found)} cannot be read: {error}") from None
    return found


def replies(response: Json) -> list[object]:
    """The messages in a provider's response."""
    if choices := sequence(response.get("choices")):
        return [mapping(choices[0]).get("message")]
    return [response] if "role" in response else list(filter(messages.is_message, sequence(response.get("output"))))


def is_agent(tool: str, arguments: str = "") -> bool:
    """Whether a tool is a sub-agent, so that its result is a report and not evidence."""
    return _AGENT_TOOL.match(tool[:200]) is not None or "subagent_type" in mapping(parsed(arguments))


def principal(arguments: str) -> str:
    """The one argument that matters in a call to a sub-agent or to `final_answer`."""
    named = mapping(parsed(arguments))
    value = first(named, "answer", "subtask", "task", "prompt", "request", "input", "query")
    return text(next(iter(named.values())) if value is None and len(named) == 1 else value) or arguments


def written_calls(said: str) -> tuple[str, list[Call]]:
    """A model's text without the calls that it wrote out in tags, and those calls."""
    calls = []
    for tag, body in _WRITTEN_CALL.findall(said):
        if tag == "use_mcp_tool":
            server, name = _tagged(body, "server_name"), _tagged(body, "tool_name")
            calls.append(Call("", server if server.startswith("agent-") else name, _tagged(body, "arguments")))
        else:
            named = mapping(parsed(body))
            calls.append(Call("", text(named.get("name")), text(named.get("arguments", body.strip()))))
    return (_WRITTEN_CALL.sub("", said).strip() if calls else said), calls


class Conversation:
    """Turns one agent's messages into steps, pairing each result with the call that asked for it."""

    def __init__(self, agent: str = "main") -> None:
        self.agent = agent
        self._waiting: list[tuple[str, Call]] = []
        self._written: list[Call] = []
        self._expects_result = False

    def whole(self, listed: Iterable[tuple[str, Message]]) -> list[Step]:
        """The steps of messages with their ids. If the model has the last word, that is the answer."""
        steps: list[Step] = []
        answer = None
        for step_id, message in listed:
            steps += self.take(step_id, message)
            if message.role != "system" and not (answer and steps[-1].name == "final_answer"):
                answer = self._answer(steps[-1], message)
        if answer is None:
            return steps
        lost = [
            Step(
                f"{origin}.call{n}",
                "tool",
                "",
                call.arguments,
                call.name,
                self.agent,
                gap="its result is not in the record",
            )
            for n, (origin, call) in enumerate(self._waiting)
            if call.name != "final_answer"
        ]
        return [*(step for step in steps if step.id != answer.id), *lost, answer]

    def take(self, step_id: str, message: Message) -> list[Step]:
        """A message's steps, at least one. Where it has several, the later ids are suffixed: "4", "4.1"."""
        said, results = message.text, message.results
        if message.role == "assistant":
            said, self._written = written_calls(said)
            self._expects_result = bool(self._written) and (_ends_in_call(message) or "<use_mcp_tool>" in message.text)
            self._waiting += [(step_id, call) for call in message.calls]
        elif message.role == "user" and not results and self._written:
            results = [Result("", body.strip()) for _, body in _WRITTEN_RESULT.findall(said)]
            results = results or ([Result("", said, gap=message.gap)] if self._expects_result else [])
            said = "" if results else said

        steps = [self._step(result) for result in results]
        if message.role == "assistant":
            steps.append(Step("", "llm", said, agent=self.agent, gap=message.gap))
        elif said or not steps:
            aside = message.role == "system" or bool(steps)  # Words sent along with results are the harness's.
            steps.append(Step("", "user", said, name="system" if aside else "", agent=self.agent, gap=message.gap))
        if message.role == "user":
            self._written = []
            if any(result.name in ("document", "search_result") for result in results) and said:
                steps[-1] = replace(steps[-1], name="")
        ids = [step_id, *(f"{step_id}.{n}" for n in range(1, len(steps)))]
        if message.role == "assistant":
            ids.append(ids.pop(0))
        return [replace(step, id=own) for step, own in zip(steps, ids, strict=True)]

    def _step(self, result: Result) -> Step:
        call = self._call_for(result)
        name = call.name or result.name
        if name == "final_answer":
            return Step("", "llm", name=name, agent=self.agent)
        if is_agent(name, call.arguments) and not result.error:
            task, agent = principal(call.arguments), f"{self.agent}/{name.replace('/', '-')}"
            return Step("", "handoff", result.text, task, name, agent, gap=result.gap or UNSEEN_AGENT)
        return Step("", "tool", result.text, call.arguments, name, self.agent, result.error, gap=result.gap)

    def _call_for(self, result: Result) -> Call:
        for index, (_, call) in enumerate(self._waiting):
            if call.id == result.call_id if call.id and result.call_id else result.name in ("", call.name):
                return self._waiting.pop(index)[1]
        return self._written.pop(0) if self._written else Call("", "", "")

    def _answer(self, step: Step, message: Message) -> Step | None:
        if message.role != "assistant":
            return None
        if final := next((call for call in message.calls + self._written if call.name == "final_answer"), None):
            return replace(step, kind="answer", output=principal(final.arguments))
        if (message.calls and not (message.results and message.text)) or _ends_in_call(message):
            return None
        return replace(step, kind="answer", output=message.text)


def _request(record: Json) -> Json:
    return mapping(first(record, "request", "body")) or record


def _ends_in_call(message: Message) -> bool:
    return message.text.rstrip().endswith(("</use_mcp_tool>", "</tool_call>"))


def _tagged(body: str, tag: str) -> str:
    return body.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
