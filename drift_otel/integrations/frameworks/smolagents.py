"""smolagents, and its fork OAgents (OPPO-PersonalAI/OAgents)."""

import inspect
import weakref
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from drift_otel.conversation import chat, media, smolagents
from drift_otel.gate import attempts
from drift_otel.gate.policy import DEFAULT, Answer
from drift_otel.gate.writes import Refused
from drift_otel.integrations import hooking
from drift_otel.integrations.models import smolagents as models
from drift_otel.live import histories
from drift_otel.live.holding import hold
from drift_otel.live.recorder import RECORDER, Agent, Call, current_agent
from drift_otel.live.values import answers
from drift_otel.live.values.capture import capture
from drift_otel.live.wrappers.functions import Invocation
from drift_otel.model.run import Step
from drift_otel.runtime.finalizers import deferred
from drift_otel.runtime.generators import relay
from drift_otel.runtime.guard import Guard

_NAME = "smolagents"
_WRITES_CODE = "writes code"

_remembered: "weakref.WeakKeyDictionary[object, list[Step]]" = weakref.WeakKeyDictionary()
"""Each agent's evidence from its last run, which is still in its memory on `run(..., reset=False)`."""


def install(target: ModuleType) -> str:
    hooking.patch(target.MultiStepAgent, "run", _run)
    return "OAgents" if target.__name__.startswith("oagents") else _NAME


def _run(invocation: Invocation) -> Any:
    """A managed agent is called through `run` too, and so becomes a handoff."""
    if invocation.kwargs.get("stream", any(invocation.args[1:2])):
        return attempts.stream(partial(_Run, invocation))
    return _Run(invocation).run()


class _Run(attempts.Attempts):
    def __init__(self, invocation: Invocation) -> None:
        self._invocation, self._host = invocation, invocation.instance
        guard, task = Guard("reading an agent's task"), ""
        with guard:
            task = smolagents.managed(hooking.named(invocation)["task"])[1]
        name = str(getattr(self._host, "name", None) or type(self._host).__name__)
        agent = RECORDER.start_agent(name, task, gate=DEFAULT, fault=guard.fault)
        super().__init__(agent)
        agent.notes[hooking.FRAMEWORK] = _NAME
        agent.notes[_WRITES_CODE] = getattr(self._host, "python_executor", None) is not None
        agent.note_prompt(None)  # The system prompt stays out: its examples hold made-up facts.
        with agent.guard:
            _follow(self._host)
            if agent.parent is None:
                _record_inputs(agent, invocation)

    def attempt(self) -> Any:
        if not self.feedback:
            return self._invocation()
        return hooking.replacing(self._invocation, task=f"{self.agent.task}\n\n{self.feedback}", reset=False)()

    def answer(self, result: Any) -> Answer:
        """Of an edited stream only the last step is handed on, since the others spell out what was cut."""
        self._remember()
        last = result[-1] if self.is_stream else result
        is_wrapped = type(last).__name__ in ("RunResult", "FinalAnswerStep")
        output = last.output if is_wrapped else last

        def put(text: str) -> Any:
            edited = replace(last, output=text) if is_wrapped else type(last)(text)
            return [edited] if self.is_stream else edited

        if _is_media(output):
            return Answer("", media.GAP)
        beside = map(_words_of, result) if self.is_stream else ()
        return answers.with_asides(answers.read(output, put if isinstance(output, str) else None), beside)

    @deferred
    def fail(self, error: BaseException) -> None:
        """A consumer that stops at the answer has had it."""
        has_answered = self.items and type(self.items[-1]).__name__ == "FinalAnswerStep"
        if isinstance(error, GeneratorExit) and has_answered and not self.holds:
            self.decide(self.items)
        else:
            self._remember()
            super().fail(error)

    def _remember(self) -> None:
        with self.agent.guard:
            if self.agent.parent is None and self.agent.open:
                _remembered[self._host] = [s for s in self.agent.steps() if s.kind in ("user", "source", "tool")]


def _words_of(step: object) -> str:
    """What a streamed step shows of the model's plan, or of its words beside a call."""
    message = getattr(step, "model_output_message", None)  # Some versions add a log of the calls to `model_output`.
    said = getattr(message, "content", None) or getattr(step, "plan", None) or ""
    return chat.beside_calls(smolagents.without_code(capture(said).text))


def _follow(host: Any) -> None:
    for tool in host.tools.values():
        hooking.patch_class_of(tool, "__call__", _tool)
    if getattr(host, "python_executor", None) is not None:
        hooking.patch_class_of(host.python_executor, "__call__", _code)
    for method in ("generate", "generate_stream") if hasattr(host.model, "generate") else ("__call__",):
        if inspect.isfunction(inspect.getattr_static(type(host.model), method, None)):
            hooking.patch_class_of(host.model, method, _model)


def _record_inputs(agent: Agent, invocation: Invocation) -> None:
    given = hooking.named(invocation)
    if not given.get("reset", True):
        for step in _remembered.get(invocation.instance, ()):
            histories.add(agent, step)
    elif instructions := getattr(invocation.instance, "instructions", None):
        agent.record("user", instructions, name="system")
    if extra := given.get("additional_args"):
        text, gap = capture(extra)
        agent.record("source", text, name="additional_args", gap=gap)
    if given.get("images"):
        agent.record("source", "", name="images", gap=media.GAP)


def _tool(invocation: Invocation) -> Any:
    agent, tool = current_agent(), invocation.instance
    name, given = getattr(tool, "name", ""), dict[str, object]()
    if agent is None or name == "final_answer":
        return invocation()
    with agent.guard:
        given = dict(zip(getattr(tool, "inputs", ()), invocation.args, strict=False)) | invocation.kwargs
        given.pop("sanitize_inputs_outputs", None)
    call = RECORDER.start_call("tool", name, given)
    try:
        if instead := hold(call):
            if instead.refused:
                raise instead.refused
            return instead.result
        with call:
            result = invocation()
    except Refused as refused:
        if agent.notes.get(_WRITES_CODE):  # Code that went on would take the call for done.
            raise RuntimeError(refused.feedback) from None
        return refused.feedback
    if _is_media(result):
        call.end("", gap=media.GAP)
    else:
        call.end(result)
    return result


def _is_media(value: object) -> bool:
    """The `str()` of a picture or a sound writes a file and gives its path."""
    return type(value).__name__ in ("AgentImage", "AgentAudio")


def _code(invocation: Invocation) -> Any:
    agent = hooking.hooked_agent(_NAME)
    if agent is None:
        return invocation()
    try:
        result = invocation()
    except Exception:
        with agent.guard:  # What was printed before the error is still shown to the model.
            state = getattr(invocation.instance, "state", {})
            _record_printed(agent, invocation, None, str(state.get("_print_outputs", "")), False)
        raise
    with agent.guard:
        parts = result if isinstance(result, tuple) else (result.output, result.logs, result.is_final_answer)
        _record_printed(agent, invocation, *parts)
    return result


def _record_printed(agent: Agent, invocation: Invocation, output: object, logs: str, is_final: bool) -> None:
    code = next(iter(hooking.named(invocation).values()))
    recorded = [step.output for step in agent.steps() if step.kind in ("tool", "handoff")]
    observation = f"{logs}{smolagents.LAST_OUTPUT}{'' if _is_media(output) else output}"
    if printed := smolagents.printed(observation, code, recorded, is_final):
        agent.record("tool", printed, code, "python")


def _model(invocation: Invocation) -> Any:
    agent, sent = hooking.hooked_agent(_NAME), None
    if agent is None:
        return invocation()
    with agent.guard:
        sent = hooking.named(invocation).get("messages")

    def begin() -> Call:
        call = RECORDER.start_call("llm", str(getattr(invocation.instance, "model_id", "") or ""), messages=sent)
        with call:
            models.note(invocation.instance, sent, call)
        return call

    if inspect.isgeneratorfunction(invocation.function):
        return relay(begin, lambda _: invocation(), _take, Call.end)
    with begin() as call:
        message = invocation()
    _take(call, message)
    call.end()
    return message


def _take(call: Call, message: Any) -> None:
    """Adds a whole `ChatMessage` or one delta of a stream."""
    with call.guard:
        usage = getattr(message, "token_usage", None) or getattr(getattr(message, "raw", None), "usage", None)
        call.take({"role": "assistant", "content": getattr(message, "content", None), "usage": usage})
        models.hear(call, message)
