"""Chat logs: a list of messages, in which the tool results are the evidence."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from drift_otel.conversation import messages, miro
from drift_otel.conversation.messages import Call, Message, Result
from drift_otel.conversation.values import Json, first, mapping, parsed, sequence, text
from drift_otel.errors import InputError
from drift_otel.model.run import Run, Step

UNSEEN_AGENT = "the sub-agent's own steps are not in the record"

_WRITTEN_CALL = re.compile(r"<(use_mcp_tool|tool_call)>((?:[^<]++|<(?!/?\1>))*)</\1>")
_WRITTEN_RESULT = re.compile(r"<(tool_response|tool_result)>((?:[^<]++|<(?!/?\1>))*)</\1>")
_ACTION = re.compile(r"^Action(?: \d+)?: *([\w.-]+)(?:\s*+Action Input:)?(.*+)\s*+\Z", re.MULTILINE)
_OBSERVATION = re.compile(r"\s*+Observation(?: \d+)?:")
_AGENT_TOOL = re.compile(r"agent-|delegate|(?!get|list|find|create|update|transfer).*(?:_agent$|sub_?agent)", re.I)
_DOCUMENTS = ("document", "search_result")


def recognises(record: Json) -> bool:
    request = _request(record)
    return "messages" in request or any(map(messages.is_message, sequence(request.get("input"))))


def to_run(record: Json, default_id: str = "run") -> Run:
    """A conversation, or a request with its response. No other field but the id is read, so no label gets in."""
    request = _request(record)
    listed = parsed(first(request, "messages", "input"))
    if not isinstance(listed, list) or not listed:
        raise InputError('"messages" must be a list of at least one message')
    steps = steps_from([*listed, *messages.replies(mapping(record.get("response")) or record)])
    if system := first(request, "system", "instructions"):
        told = messages.read({"role": "system", "content": system}).text
        steps.insert(0, Step("system", "user", told, name="system"))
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


def is_agent(tool: str, arguments: str = "") -> bool:
    """Whether a tool is a sub-agent, so that its result is a report and not evidence."""
    return _AGENT_TOOL.match(tool[:200]) is not None or "subagent_type" in mapping(parsed(arguments))


def sub_agent(parent: str, name: str, calls: Counter[str]) -> str:
    """The path of the next call to a sub-agent, counted in `calls`."""
    path = f"{parent}/{name.replace('/', '-')}"
    calls[path] += 1
    return path if calls[path] == 1 else f"{path}#{calls[path]}"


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


def final_words(message: Message) -> str | None:
    """The answer that a model's message gives, or None if it asks for a tool."""
    calls = message.calls + written_calls(message.text)[1]
    if final := next((call for call in calls if call.name == "final_answer"), None):
        return principal(final.arguments)
    is_hosted = message.results and message.text
    return None if (message.calls and not is_hosted) or _ends_in_call(message) else message.text


class Conversation:
    """Turns one agent's messages into steps, pairing each result with the call that asked for it."""

    def __init__(self, agent: str = "main") -> None:
        self.agent = agent
        self._waiting: dict[str, tuple[str, Call]] = {}
        """The calls without a result, by their ids, each with the id for a step that says so."""
        self._written: list[Call] = []
        self._expects_result = False
        self._sub_agents: Counter[str] = Counter()

    def whole(self, listed: Iterable[tuple[str, Message]]) -> list[Step]:
        """The steps of messages with their ids. If the model has the last word, that is the answer."""
        steps: list[Step] = []
        answer = None
        for step_id, message in listed:
            steps += (taken := self.take(step_id, message))
            if message.role == "assistant":
                said = final_words(message)
                answer = None if said is None else replace(taken[-1], kind="answer", output=said)
            elif message.role != "system" and any(step.name != "final_answer" for step in taken):
                answer = None
        if answer is None:
            return steps
        lost = [
            Step(step_id, "tool", "", call.arguments, call.name, self.agent, gap=messages.NO_RESULT)
            for step_id, call in self._waiting.values()
            if call.name != "final_answer"
        ]
        return [*(step for step in steps if step.id != answer.id), *lost, answer]

    def take(self, step_id: str, message: Message) -> list[Step]:
        """A message's steps; none for a harness's request. Where it has several, ids are suffixed: "4", "4.1"."""
        steps = self._spoken(step_id, message) if message.role == "assistant" else self._heard(message)
        ids = [f"{step_id}.{n}" if n else step_id for n in range(len(steps))]
        if message.role == "assistant":  # Its words come last, after the results of tools that the provider ran.
            ids.append(ids.pop(0))
        return [replace(step, id=own) for step, own in zip(steps, ids, strict=True)]

    def path_of(self, name: str) -> str:
        return sub_agent(self.agent, name, self._sub_agents)

    def as_handoff(self, step: Step) -> Step:
        """A tool step that turns out to be the report of a sub-agent of which nothing else is known."""
        task, path = principal(step.input), self.path_of(step.name)
        return replace(step, kind="handoff", input=task, agent=path, gap=step.gap or UNSEEN_AGENT)

    def _spoken(self, step_id: str, message: Message) -> list[Step]:
        said, self._written = written_calls(message.text)
        self._expects_result = bool(self._written) and (_ends_in_call(message) or "<use_mcp_tool>" in message.text)
        if not self._written and (action := _ACTION.search(said[-2000:])):
            self._written = [Call("", action[1], action[2].strip())]
        for number, call in enumerate(message.calls):
            own_id = f"{step_id}.call{number}"
            self._waiting[call.id if call.id and call.id not in self._waiting else own_id] = own_id, call
        return [*map(self._step, message.results), Step("", "llm", said, agent=self.agent, gap=message.gap)]

    def _heard(self, message: Message) -> list[Step]:
        said, results = message.text, message.results
        if message.role == "user":
            said = miro.shown(said)
            if not results and (results := self._written_results(said, message.gap)):
                said = ""
        steps = [self._step(result) for result in results]
        if message.role == "user":
            self._written, self._expects_result = [], False
        if said or (not steps and not message.text):
            # Words sent along with results are the harness's, but those sent with documents are the user's.
            aside = message.role == "system" or any(result.name not in _DOCUMENTS for result in results)
            said = said if aside else miro.question(said)
            steps.append(Step("", "user", said, name="system" if aside else "", agent=self.agent, gap=message.gap))
        return steps

    def _written_results(self, said: str, gap: str) -> list[Result]:
        """The results that come back in the user's role, after calls that the model wrote out as text."""
        if self._written and (tagged := _WRITTEN_RESULT.findall(said)):
            return [Result("", body.strip()) for _, body in tagged]
        if self._written and (label := _OBSERVATION.match(said)):
            return [Result("", said[label.end() :].strip())]
        if not self._expects_result or not (said or gap):
            return []
        bodies = miro.results(said)
        if len(bodies) == 1 and len(self._written) > 1:  # Run together: if a report is among them, none is evidence.
            joined = replace(self._written[0], arguments="\n".join(call.arguments for call in self._written))
            self._written = [next((call for call in self._written if is_agent(call.name)), joined)]
        return [Result("", body, gap=gap) for body in bodies]

    def _step(self, result: Result) -> Step:
        call = self._call_for(result)
        name = miro.tool_name(call.name or result.name)
        if name == "final_answer":
            return Step("", "llm", name=name, agent=self.agent)
        step = Step("", "tool", result.text, call.arguments, name, self.agent, result.error, gap=result.gap)
        if result.text == miro.OMITTED:
            step = replace(step, output="", gap="its result was left out to save tokens")
        return self.as_handoff(step) if is_agent(name, call.arguments) and not result.error else step

    def _call_for(self, result: Result) -> Call:
        if result.call_id in self._waiting:
            return self._waiting.pop(result.call_id)[1]
        for key, (_, call) in self._waiting.items():
            if call.id == result.call_id if call.id and result.call_id else result.name in ("", call.name):
                return self._waiting.pop(key)[1]
        return self._written.pop(0) if self._written else Call("", "", "")


def _request(record: Json) -> Json:
    return mapping(first(record, "request", "body")) or record


def _ends_in_call(message: Message) -> bool:
    return message.text.rstrip().endswith(("</use_mcp_tool>", "</tool_call>"))


def _tagged(body: str, tag: str) -> str:
    return body.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
