"""From a list of messages to steps: each result is paired with its call, and the model's last word is the answer."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from drift_otel.conversation import closing, delegation, messages, miro
from drift_otel.conversation.messages import ANSWERING, Call, Message, Result, principal
from drift_otel.conversation.values import mapping, parsed, text
from drift_otel.errors import InputError
from drift_otel.model.run import Run, Step, Task

_WRITTEN_CALL = re.compile(r"<(use_mcp_tool|tool_call)>((?:[^<]++|<(?!/?\1>))*)</\1>")
_WRITTEN_RESULT = re.compile(r"<(tool_response|tool_result)>((?:[^<]++|<(?!/?\1>))*)</\1>")
_ACTION = re.compile(r"^Action(?: \d+)?: *([\w.-]+)(?:\s*+Action Input:)?(.*+)\s*+\Z", re.MULTILINE)
_OBSERVATION = re.compile(r"\s*+Observation(?: \d+)?:")
_DOCUMENTS = ("document", "search_result")


def run_of(run_id: str, listed: Iterable[object], system: Iterable[object] = ()) -> Run:
    """A whole conversation, after a system prompt that was kept apart. Its steps' ids are the messages' indices."""
    told = [Step("system", "user", message.text, name="system") for message in read_all(system)]
    return finished(Run(run_id, (*told, *steps_of(listed))))


def steps_of(listed: Iterable[object], prefix: str = "") -> list[Step]:
    """The reply before a closing exchange is the answer, along with anything that the model states in that exchange."""
    found = read_all(listed)
    numbered = [(f"{prefix}{index}", message) for index, message in enumerate(found)]
    steps, end = Conversation().whole(numbered), closing.start(found)
    goodbyes = [step_id for step_id, message in numbered[end:] if message.role == "user"]
    said_by_user = {step.id: step for step in steps if step.kind == "user"}
    if not goodbyes or not all(step_id in said_by_user for step_id in goodbyes):  # A result may come in that role.
        return steps
    earlier = Conversation().whole(numbered[:end])
    if not (stated := closing.stated(found[end:])):
        return earlier
    if earlier[-1].kind != "answer" or written_calls(stated[-1])[1]:
        return steps
    answer = replace(earlier[-1], output="\n\n".join([earlier[-1].output, *stated]))
    exchange = (
        replace(said_by_user[step_id], name="goodbye") if message.role == "user" else Step(step_id, "llm")
        for step_id, message in numbered[end:]
        if message.role != "system"
    )
    return [*earlier[:-1], *exchange, answer]


def finished(run: Run) -> Run:
    """A run that was read, with its turns counted and a note on each thing in it that was not understood.

    A turn begins where the user speaks after the agent has.
    """
    unknown = dict.fromkeys(step.gap for step in run.steps if step.gap.startswith(messages.UNKNOWN))
    notes = (*run.notes, *(f"Part of the record was not read: {gap}." for gap in list(unknown)[:10]))
    steps, turn, has_replied = [], 0, False
    for step in run.steps:
        if has_replied and step.sets_task:
            turn, has_replied = turn + 1, False
        has_replied = has_replied or step.kind == "llm"
        steps.append(replace(step, turn=turn) if turn else step)
    return Run(run.id, tuple(steps), notes)


def task_in(history: Iterable[Message]) -> Task:
    """What the user has asked for, in a prompt."""
    reader = Conversation()
    return Task(step for index, message in enumerate(history) for step in reader.take(str(index), message))


def read_all(listed: Iterable[object]) -> list[Message]:
    found: list[Message] = []
    for raw in listed:
        try:
            found.append(messages.read(raw))
        except InputError as error:
            raise InputError(f"message {len(found)} cannot be read: {error}") from None
    return found


def written_calls(said: str) -> tuple[str, list[Call]]:
    """A model's text without the calls that it wrote out in tags, and those calls."""
    calls = []
    for tag, body in _WRITTEN_CALL.findall(said):
        if tag == "use_mcp_tool":
            server, name = _tagged(body, "server_name"), _tagged(body, "tool_name")
            calls.append(Call("", delegation.called(server, name), _tagged(body, "arguments")))
        else:
            named = mapping(parsed(body))
            calls.append(Call("", text(named.get("name")), text(named.get("arguments", body.strip()))))
    return (_WRITTEN_CALL.sub("", said).strip() if calls else said), calls


def beside_calls(words: str) -> str:
    """What a reply says apart from its thinking and the calls that it writes out."""
    return messages.without_thinking(written_calls(words)[0])


def answer_in(reply: Sequence[Message]) -> str | None:
    """All the words of one reply, which may come as several messages or items. None if it waits for a tool."""
    whole = messages.merged(reply)
    calls = whole.calls + written_calls(whole.text)[1]
    if final := next((call for call in calls if call.name in ANSWERING), None):
        return principal(final.arguments) if final.name != messages.TYPED_ANSWER else final.arguments
    answered = {result.call_id for result in whole.results}
    has_words = bool(whole.words or whole.gap)
    is_waiting = any(call.id not in answered or not has_words for call in whole.calls)
    if is_waiting or _ends_in_call(whole):
        return None
    return "\n\n".join(filter(None, map(messages.without_thinking, (whole.preamble, whole.text))))


class Conversation:
    """Turns one agent's messages into steps, pairing each result with the call that asked for it."""

    def __init__(self, agent: str = "main") -> None:
        self.agent = agent
        self._waiting: dict[str, tuple[str, Call]] = {}
        """The calls without a result, by their ids, each with the id for a step that says so."""
        self._anonymous: list[str] = []
        """The keys of the last message's calls that have no id."""
        self._written: list[Call] = []
        self._expects_result = self._heard_anonymous = False
        self.sub_agents = delegation.Paths(agent)

    def whole(self, listed: Iterable[tuple[str, Message]]) -> list[Step]:
        """The steps of messages with their ids. If the model has the last word, that is the answer."""
        steps: list[Step] = []
        reply: list[Message] = []  # The model's last message, or all the items of its last response.
        spoken: list[Step] = []
        for step_id, message in listed:
            steps += (taken := self.take(step_id, message))
            if message.role == "assistant":
                if not (reply and message.is_item and reply[-1].is_item):
                    reply, spoken = [], []
                reply.append(message)
                spoken += [step for step in taken[bool(message.remarks) :] if step.kind == "llm"]
            elif message.role != "system" and any(step.name not in ANSWERING for step in taken):
                reply = []
        if not reply or (said := answer_in(reply)) is None:
            return steps
        last = next((step for step in reversed(spoken) if step.output), spoken[-1])
        answer = replace(last, kind="answer", output=said, gap=messages.merged(reply).gap)
        in_answer = {last.id, *(step.id for step in spoken if step.output)}
        lost = [
            self._tool_step(step_id, call, Result("", "", gap=messages.NO_RESULT))
            for step_id, call in self._waiting.values()
            if call.name not in ANSWERING
        ]
        return [*(step for step in steps if step.id not in in_answer), *lost, answer]

    def take(self, step_id: str, message: Message) -> list[Step]:
        """A message's steps; none for a harness's request. Where it has several, ids are suffixed: "4", "4.1"."""
        steps = self._spoken(step_id, message) if message.role == "assistant" else self._heard(message)
        ids = [f"{step_id}.{n}" if n else step_id for n in range(len(steps))]
        if message.role == "assistant":  # Its words come last, after the results of tools that the provider ran.
            ids.append(ids.pop(0))
        return [replace(step, id=own) for step, own in zip(steps, ids, strict=True)]

    def _spoken(self, step_id: str, message: Message) -> list[Step]:
        said, self._written = written_calls(message.text)
        self._expects_result = bool(self._written) and (_ends_in_call(message) or "<use_mcp_tool>" in message.text)
        if not self._written and (action := _ACTION.search(said[-2000:])):
            self._written = [Call("", action[1], action[2].strip())]
        if self._heard_anonymous:  # Without ids or names, one message may hold the results of all the calls.
            for key in self._anonymous:
                self._waiting.pop(key, None)
        self._heard_anonymous = False
        self._anonymous = [f"{step_id}.call{n}" for n, call in enumerate(message.calls) if not call.id]
        for number, call in enumerate(message.calls):
            own_id = f"{step_id}.call{number}"
            self._waiting[call.id if call.id and call.id not in self._waiting else own_id] = own_id, call
        before = [Step("", "llm", words, agent=self.agent) for words in (message.remarks, message.preamble) if words]
        return [*before, *map(self._step, message.results), Step("", "llm", said, agent=self.agent, gap=message.gap)]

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
            self._written = [next((call for call in self._written if delegation.is_named_agent(call.name)), joined)]
        return [Result("", body, gap=gap) for body in bodies]

    def _step(self, result: Result) -> Step:
        call = self._call_for(result)
        name = miro.tool_name(call.name or result.name)
        if name in ANSWERING:
            return Step("", "llm", name=name, agent=self.agent)
        step = self._tool_step("", replace(call, name=name), result)
        if result.text == miro.OMITTED:
            step = replace(step, output="", gap="its result was left out to save tokens")
        return self.sub_agents.attributed(step, is_marked=result.is_report)

    def _tool_step(self, step_id: str, call: Call, result: Result) -> Step:
        return Step(
            step_id,
            "tool",
            result.text,
            call.arguments,
            call.name,
            self.agent,
            result.error,
            gap=result.gap,
            call_id=call.id or result.call_id,
            effect="opinion" if result.is_opinion else None,
            sources=result.sources,
        )

    def _call_for(self, result: Result) -> Call:
        if result.is_unasked:
            return Call("", "", "")
        self._heard_anonymous = not result.call_id and not result.name
        if result.call_id in self._waiting:
            return self._waiting.pop(result.call_id)[1]
        for key, (_, call) in self._waiting.items():
            if call.id == result.call_id if call.id and result.call_id else result.name in ("", call.name):
                return self._waiting.pop(key)[1]
        return self._written.pop(0) if self._written else Call("", "", "")


def _ends_in_call(message: Message) -> bool:
    return message.text.rstrip().endswith(("</use_mcp_tool>", "</tool_call>"))


def _tagged(body: str, tag: str) -> str:
    return body.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
