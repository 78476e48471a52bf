"""LangGraph's graphs, which LangChain's agents are too. `invoke` and the event streams all go through `stream`."""

from collections.abc import Callable, Container, Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from inspect import isawaitable
from itertools import takewhile
from types import ModuleType
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.runnables.config import ensure_config, merge_configs
from langgraph.callbacks import GraphCallbackHandler

from drift_otel.conversation.delegation import repeats
from drift_otel.conversation.values import mapping
from drift_otel.gate import attempts
from drift_otel.gate.policy import Answer, Outcome
from drift_otel.gate.sentences.held import HeldEvents, Said
from drift_otel.integrations import hooking
from drift_otel.integrations.frameworks import graph_streams
from drift_otel.integrations.frameworks.stores import graph_history, graph_state
from drift_otel.integrations.frameworks.stores.graph_state import fields_of
from drift_otel.integrations.runs import Adapter, HookedRun, held_back, session_of
from drift_otel.live.values import answers, replies
from drift_otel.live.values.capture import capture
from drift_otel.live.wrappers.functions import Invocation
from drift_otel.runtime.guard import Guard
from drift_otel.runtime.pending import Pending
from drift_otel.runtime.scope import setting

_QUESTIONS = ("question", "task", "query", "prompt", "input")

_invoked: ContextVar[object] = ContextVar("drift_otel_invoked_graph", default=None)
"""The graph whose caller gets only its last state."""


def install(target: ModuleType) -> str:
    hooking.patch(target.Pregel, "stream", partial(_stream, attempts.stream), always=True)
    hooking.patch(target.Pregel, "astream", partial(_stream, attempts.stream_async), always=True)
    hooking.patch(target.Pregel, "invoke", _invoke, always=True)
    hooking.patch(target.Pregel, "ainvoke", _invoke_async, always=True)
    hooking.patch(target.Pregel, "astream_events", _events, always=True)
    hooking.require(target, "Pregel.nodes", "Pregel.checkpointer", "PregelNode.bound")
    return "LangGraph"


def _stream(drive: Callable[..., Any], invocation: Invocation) -> Any:
    adapter = _adapter_of(invocation.instance)
    if adapter is None and not hooking.is_wanted():
        return invocation()
    return drive(partial(GraphRun, invocation, adapter, drive is attempts.stream_async))


def _invoke(invocation: Invocation) -> Any:
    with setting(_invoked, invocation.instance):
        return invocation()


async def _invoke_async(invocation: Invocation) -> Any:
    with setting(_invoked, invocation.instance):
        return await invocation()


def _events(invocation: Invocation) -> Any:
    """These come from callbacks, not from the stream. Version 3 gives a coroutine, and does read the stream."""
    events = invocation()
    is_followed = _adapter_of(invocation.instance) or hooking.is_wanted()
    return held_back(events) if is_followed and not isawaitable(events) else events


def _adapter_of(graph: Any) -> Adapter | None:
    """A middleware is a node of its agent's graph."""
    nodes = (node for name, node in getattr(graph, "nodes", {}).items() if name.endswith(".after_agent"))
    owners = (getattr(getattr(getattr(node, "bound", None), "func", None), "__self__", None) for node in nodes)
    return next((owner for owner in owners if isinstance(owner, Adapter)), None)


class GraphRun(HookedRun):
    _speaking: str | None = None
    """The id of the message whose text is being streamed."""

    def __init__(self, invocation: Invocation, adapter: Adapter | None, is_async: bool) -> None:
        graph: Any = invocation.instance
        self._invocation, self.watcher = invocation, _Watcher({})
        self._is_invoked = _invoked.get() is graph
        self._thread: graph_state.Thread | None = None
        self._saving: Any = {}
        guard, task, session, may_hold = Guard("reading a graph's input"), None, None, False
        with guard:
            self._given = hooking.named(invocation)
            config = ensure_config(merge_configs(graph.config, self._given.get("config")))
            store = graph if graph.checkpointer in (None, False, True) else graph.checkpointer
            session = session_of(config["configurable"].get("thread_id"), "LangGraph", store)
            task = _task(self._given["input"])
            if session is not None and store is not graph and "__pregel_task_id" not in config["configurable"]:
                self._thread = graph_state.Thread(graph, {"configurable": {"thread_id": session.id}}, is_async)
                is_urgent = self._given.get("durability") == "sync" or graph_history.SAVER in config["configurable"]
                may_hold = graph_history.can_hold(graph) and not is_urgent
        super().__init__(str(getattr(graph, "name", "LangGraph")), task, adapter, session, guard.fault)
        if self._thread is not None and self.agent.gate.holds_streams:
            self.keep_in_step(self._thread)
            if may_hold and self.is_own:  # An outer decorator may decide after the checkpointer has been closed.
                with Guard("holding a graph's checkpoints"):
                    self._saving = self._thread.hold()

    @property
    def history(self) -> list[Any]:
        found = replies.named_field(self.watcher.state, ("messages",))
        return list(convert_to_messages(found)) if replies.is_conversation(found) else []

    def attempt(self) -> Any:
        invocation, graph = self._invocation, self._invocation.instance
        with self.agent.guard:
            if self.feedback:
                earlier = [] if getattr(graph, "checkpointer", None) else self.history
                invocation = hooking.replacing(invocation, input={"messages": [*earlier, HumanMessage(self.feedback)]})
            self.watcher = _Watcher(self.watcher.before)
            config = merge_configs(
                ensure_config(self._given.get("config")), {"callbacks": [self.watcher]}, self._saving
            )
            invocation = hooking.replacing(invocation, config=config)
        return invocation()

    def report_only(self, result: object) -> Pending[Outcome] | None:
        if self._thread is not None and not self.is_decided:
            with self.agent.guard:
                self._note_in(self._thread)
        return super().report_only(result)

    def tidied(self, items: list[Any]) -> list[Any]:
        if self.agent.attempts == 1:
            return items
        return [graph_state.without_spent(item) for item in items if not graph_state.is_our_message(item)]

    def answer(self, items: Any) -> Answer | None:
        state, last = self.watcher.state, next(reversed(self.history), None)
        if last is None:
            self.cannot_retry()
        if state is None:
            return None
        beside = list(self._words_on_the_way())
        if self.watcher.is_paused or getattr(last, "tool_calls", None):
            said = [message.text for message in self._turn[-1:] if message.type == "ai"]
            return self.pause([*beside, *said, *self._other_words(())])
        shown = self._answering_fields(fields_of(state))
        return answers.with_asides(self._answer_in(shown, last, items), [*beside, *self._other_words(shown)])

    @property
    def _modes(self) -> set[str]:
        modes = self._given.get("stream_mode") or "updates"
        return {modes} if isinstance(modes, str) else set(modes)

    @property
    def _turn(self) -> list[Any]:
        """The messages since the user's last."""
        return [*takewhile(lambda message: message.type != "human", reversed(self.history))][::-1]

    @property
    def _sources(self) -> list[str]:
        return [step.output for step in self.agent.steps() if step.kind in ("tool", "source", "user")]

    def _words_on_the_way(self) -> Iterator[str]:
        """What only the caller of a stream sees: earlier messages, custom events, and values that were replaced."""
        if self._is_invoked and "values" in self._modes and not self.is_relayed:
            return
        yield from graph_streams.words(self.items, self._given)
        if self.is_relayed or self._modes != {"custom"}:
            yield from (message.text for message in self._turn if message.type == "ai")
        if self.is_relayed or not self._modes <= {"messages", "custom"}:
            sources = self._sources
            for name, value in self.watcher.replaced:
                yield from graph_state.own_words(name, value, sources)

    def _other_words(self, answering: Container[str]) -> Iterator[str]:
        """Those of every other field that a node wrote and the caller gets."""
        fields, graph = fields_of(self.watcher.state), self._invocation.instance
        given = self._given.get("output_keys") or getattr(graph, "stream_channels", None)
        names = [name for name in self.watcher.before if name in fields and name not in answering]
        sources = self._sources
        for name in names:
            if not isinstance(given, list | tuple) or name in given:
                yield from graph_state.own_words(name, fields[name], sources)

    def _note_in(self, thread: graph_state.Thread) -> None:
        fields = fields_of(self.watcher.state)
        sources = self._sources
        answering = self._answering_fields(fields)
        thread.before = {
            name: earlier
            for name, earlier in self.watcher.before.items()
            if name in answering or any(graph_state.own_words(name, fields.get(name), sources))
        }
        thread.reply = next((message for message in self._turn[-1:] if message.type == "ai"), None)
        thread.last_node, thread.attempt = self.watcher.last_node, self.agent.attempts + 1

    def _answer_in(self, shown: dict[str, Any], last: Any, items: Any) -> Answer:
        if last is not None and last.type != "human" and "structured_response" not in shown:
            said = answers.read([last]).text
            if all(value == said for value in shown.values()):
                return Answer(said, edit=self._editor(last, items) if not shown and said == last.text else None)
            shown = {"reply": said, **shown}
        values = list(shown.values()) or [self.watcher.written or self.last_words or self.watcher.state]
        return answers.read(values[0] if len(values) == 1 else shown)._replace(edit=None)

    def holder(self) -> HeldEvents | None:
        """Only messages are streamed by sentence. A state or a callback's event may hold an answer whole."""
        return super().holder() if self._modes == {"messages"} and not self.is_relayed else None

    def said(self, event: Any) -> Said | None:
        event = event["data"] if isinstance(event, dict) else event
        event = (event if isinstance(event[0], BaseMessage) else event[-1])[0]  # Its mode or its graph may come first.
        if not isinstance(event, AIMessage):
            return Said(ends_turn=True)
        if not isinstance(event, AIMessageChunk):
            return Said(event.text, ends_turn=True)
        if self._speaking not in (None, event.id):
            return None  # Two models are writing at once.
        is_last = event.chunk_position == "last"
        self._speaking = None if is_last or not (event.text or self._speaking) else event.id
        return Said(event.text) if event.text else Said(ends_turn=is_last)

    def _answering_fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Those named for an answer, the one with the model's last words, and the prose that the last node wrote."""
        names = [name for name in answers.ANSWER_FIELDS if fields.get(name) is not None]
        words = self.last_words
        holding = [name for name, value in fields.items() if isinstance(value, str) and repeats(value, words)]
        if holding:  # A page that the model copied from holds its words too, among more.
            names.append(min(holding, key=lambda name: len(fields[name])))
        names += [name for name, value in self.watcher.written.items() if " " in capture(value).text]
        return {name: fields[name] for name in names if name in fields}

    def _editor(self, message: Any, items: Any) -> Callable[[str], Any] | None:
        """Only whole states hold the message itself. Other modes stream copies of the text."""

        def put(text: str) -> Any:
            message.content = text
            return items

        is_whole = self._modes <= {"values", "updates"} and not self.is_relayed
        is_original = message is fields_of(self.watcher.state)["messages"][-1] and isinstance(message.content, str)
        return put if is_whole and is_original else None


class _Watcher(GraphCallbackHandler):
    """Takes the final state, whatever the caller streams."""

    run_inline = True

    def __init__(self, before: dict[str, Any]) -> None:
        self.before = before
        """Each field that a node changed, but for the messages, with the value that it had at first."""
        self.state: Any = None
        self.last_node: str | None = None
        self.written: dict[str, Any] = {}
        """What the last step that wrote anything changed, but for the messages."""
        self.replaced: list[tuple[str, Any]] = []
        """The values that a node wrote to such a field before another wrote to it."""
        self.is_paused = False
        self._latest: dict[str, Any] = {}
        self._root: UUID | None = None
        self._nodes: dict[UUID, tuple[object, dict[str, Any]]] = {}
        self._step: object = None

    def on_chain_start(self, _: object, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        self._root = self._root or run_id
        if details.get("parent_run_id") == self._root:
            known = mapping(details.get("metadata"))
            self._nodes[run_id] = known.get("langgraph_step"), dict(fields_of(inputs))
            self.last_node = known.get("langgraph_node")

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        if run_id == self._root:
            self.state = outputs
        elif run_id in self._nodes:
            step, before = self._nodes.pop(run_id)
            update = fields_of(outputs.update if type(outputs).__name__ == "Command" else outputs)
            changed = {name: value for name, value in update.items() if value is not before.get(name)}
            if changed and step != self._step:
                self._step, self.written = step, {}
            self.written |= {name: value for name, value in changed.items() if name != "messages"}
            self.replaced += [(name, self._latest[name]) for name in changed if name in self._latest]
            self._latest |= self.written
            for name in self.written:
                self.before.setdefault(name, before.get(name))

    def on_interrupt(self, event: Any) -> None:
        self.is_paused = self.is_paused or event.run_id == self._root


def _task(given: object) -> object:
    sent = replies.named_field(given, ("messages",))
    if sent is given:
        return replies.named_field(given, _QUESTIONS) if type(given).__name__ != "Command" else ""
    return convert_to_messages(sent if isinstance(sent, list) else [sent])
