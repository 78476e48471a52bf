"""One request of the openai or the anthropic client, and its reply.

Inside an agent, a request is one of its steps. Outside any, a conversation with tools is a run, and the reply that
asks for no tool is its answer.
"""

import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from opentelemetry import trace

from drift_otel import config
from drift_otel.conversation.values import Json, mapping, sequence
from drift_otel.gate.policy import DEFAULT, FLAG, Answer, Gate
from drift_otel.gate.repair import is_feedback, repeated
from drift_otel.integrations import hooking
from drift_otel.integrations.clients import asides, ended, loops, retries, sentences, wire, writes
from drift_otel.integrations.models import clients, noting
from drift_otel.judges.own.contacts import Contact, OwnModel
from drift_otel.live import histories
from drift_otel.live.holding import Instead
from drift_otel.live.recorder import RECORDER, Agent, Call, current_call
from drift_otel.live.values.capture import as_data
from drift_otel.live.values.replies import Reply
from drift_otel.live.wrappers.functions import Invocation
from drift_otel.model.run import Run, Step
from drift_otel.providers.api import Api
from drift_otel.providers.exchange import Exchange
from drift_otel.runtime import rollout
from drift_otel.runtime.finalizers import CLEANUP, deferred
from drift_otel.runtime.guard import Guard
from drift_otel.runtime.pending import Pending
from drift_otel.runtime.scope import NOWHERE, chosen, here, setting

if TYPE_CHECKING:
    from drift_otel.integrations.clients.client import Client
    from drift_otel.model.report import Report

_MOST_CORRECTIONS = 2
"""How often a model is asked for another reply in place of one whose write is not to run."""
_BROKEN_OFF = "its stream was not read to the end"


class Request:
    api: Api | None = None
    exchange: Exchange | None = None
    """None for a request that is none of our business."""
    loop: loops.Loop | None = None
    resumed: retries.Retry | None = None
    """The retry whose tools the program has just run."""
    answer = Answer("")
    _added: tuple[int, list[Any]] | None = None
    """For a retry: where the turns that we added stand, and those turns."""
    _may_hold_write = False
    _is_by_sentence = False
    _corrections = 0
    _call: Call | None = None
    _contact: Contact | None = None
    _stop_watching: Callable[[], None] | None = None

    def __init__(self, client: "Client", invocation: Invocation, agent: Agent | None, is_retry: bool = False) -> None:
        self.client, self.invocation, self._agent = client, invocation, agent
        self.guard = agent.guard if agent else Guard(f"reading an {client.name} request")
        self.steps: list[Step] = []
        self.turn = asides.Turn()
        self._chosen = chosen.get()
        self._may_answer = agent is None or is_retry
        self._is_gated = is_retry or (agent is None and rollout.default_gate() != "flag")
        self._must_hold = self._is_gated
        self._is_hooked = agent is not None and hooking.FRAMEWORK in agent.notes
        """Whether a framework's hooks see the agent's prompts and tools themselves."""
        is_unseen = False
        with self.guard:
            is_unseen = self._read()
        if is_unseen:
            hooking.cannot_see("a response with background=True")

    @property
    def is_answer(self) -> bool:
        """After a fault of ours it may be one, and then it must not pass for checked."""
        return self._agent is None and bool(self.answer.text or self.answer.gap or self.guard.fault)

    def send(self) -> Any:
        result = self._send()
        while (proposal := self._proposal()) and self._correct(proposal, proposal.check()):
            result = self._send()
        if screening := self._screen(self._is_gated):
            screening.wait()
        return result

    async def send_async(self) -> Any:
        result = await self._send_async()
        while (proposal := self._proposal()) and self._correct(proposal, await proposal.check_async()):
            result = await self._send_async()
        if screening := self._screen(self._is_gated):
            await screening.wait_async()
        return result

    def _send(self) -> Any:
        with self._begin_call(), self._reporting_parse_errors():
            result = self.invocation()
            if response := self._response_to_hold(result):
                response.read()
        self._receive(result, self._streamed)
        return result

    async def _send_async(self) -> Any:
        with self._begin_call(), self._reporting_parse_errors():
            result = await self.invocation()
            if response := self._response_to_hold(result):
                await response.aread()
        self._receive(result, self._streamed_async)
        return result

    def asking_again(self, agent: Agent, feedback: str) -> "Request":
        assert self.exchange is not None
        body, position = self.exchange.asking_again(self.answer.text, feedback), self.exchange.turns_sent
        again = Request(self.client, self._with_body(body), agent, is_retry=True)
        turns = list(sequence(body.get(self.exchange.api.turns_field)))
        again._added = (self._added[0], turns[self._added[0] :]) if self._added else (position, turns[position:])
        return again

    def begin_run_early(self, so_far: Callable[[], list[Json]]) -> Agent:
        """For a reply that is still streaming."""
        assert self.exchange is not None
        with self.guard:
            self.steps = self.exchange.steps()
        with self._where_it_was_sent():
            agent = ended.begin(self, DEFAULT)
        with agent.guard:
            self._watch(agent.note_model(self.own_model(self.exchange.request), (), True), so_far)
        return agent

    def take_stream(self, events: Callable[[], list[Json]]) -> "Pending[Report] | None":
        """For a stream that has ended behind its gate. Gives the check to wait for, if it asks for a tool."""
        with self.guard:
            self._take(events(), is_whole=True)
        with self._where_it_was_sent():
            return self._screen(may_withhold=True)

    def note_model_on(self, agent: Agent) -> None:
        """For an agent that did not enclose this request."""
        if (exchange := self.exchange) is not None:
            had = [*exchange.history, *exchange.replied, self.answer.text]
            agent.note_model(self.own_model(exchange.request), had, True)

    def wait_for_tools(self, agent: Agent) -> bool:
        if self._added is None or self.exchange is None or self.answer.asides:
            return False
        if not self.exchange.api.is_interim(self.exchange.reply):
            return False
        retries.WAITING.add(retries.Retry(agent, *self._added), self.exchange)
        return True

    def own_model(self, body: Json) -> OwnModel:
        assert self.api is not None
        return clients.model_of(self.invocation.instance, self.api.path, self._options, body)

    @property
    def _options(self) -> Any:
        return self.invocation.kwargs.get("options") or self.invocation.args[1]

    def _with_body(self, body: Json) -> Invocation:
        options = copy.copy(self._options)
        options.json_data, options.extra_json = body, None
        return hooking.replacing(self.invocation, options=options)

    def _screen(self, may_withhold: bool) -> "Pending[Report] | None":
        """Checks the text that came with a call. Gives the check, if it is to be waited for."""
        if self.exchange is None or self.is_answer or self.answer.text:
            return None
        with self.guard:
            is_in_run = self._agent is not None or self.resumed is not None
            self.turn.await_results(self.exchange, self.steps, self._flag_apart, is_in_run)
            if_wrong = self._answer_with if may_withhold else self._flag_apart
            return self.turn.screen(self.exchange, self.steps, if_wrong, awaited=may_withhold)
        return None

    def _answer_with(self, said: Answer) -> None:
        self.answer = said

    def _flag_apart(self, said: Answer) -> None:
        """In a run of its own, since the program has gone on."""
        apart = copy.copy(self)
        apart.answer, apart.loop, apart.resumed = said, None, None
        with setting(chosen, self._chosen):
            ended.flag(apart)

    def _proposal(self) -> writes.Proposal | None:
        if not self._may_hold_write or self.exchange is None:
            return None
        if self.resumed is not None:
            with self.guard:
                self.note_model_on(self.resumed.agent)
        agent = self.resumed.agent if self.resumed else self._agent
        return writes.Proposal(self.client.name, agent, self.exchange, self.note_model_on)

    def _correct(self, proposal: writes.Proposal, instead: Instead | None) -> bool:
        """Readies a request that tells the model why its call is not run. False if all of its calls may run.

        The program never sees such a reply. A provider that holds the conversation has seen it, and so is not asked.
        """
        exchange, call = self.exchange, proposal.stopped
        if instead is None or exchange is None or call is None:
            return False
        self._corrections += 1
        if instead.raises or self._corrections > _MOST_CORRECTIONS or exchange.is_held_by_provider:
            raise instead.refused or RuntimeError(f"drift-otel: the model insists on repeating its call to {call.name}")
        told = result if is_feedback(result := str(instead.result)) else repeated(result)
        self.invocation = self._with_body(exchange.asking_again(f"I call {call.name} with {call.arguments}", told))
        return True

    def _read(self) -> bool:
        """True if the answer will come by a way that we do not see."""
        options, outer = self._options, current_call()
        path = options.url.partition("?")[0].rstrip("/") if options.method.lower() == "post" else ""
        self.api = api = next((api for api in self.client.apis if path.endswith(api.path)), None)
        if api is None:
            return False
        body = {**mapping(options.json_data), **mapping(options.extra_json)}
        if outer and outer.prompt is not None:
            noting.note(lambda: self.own_model(body), lambda: Exchange(api, as_data(body)).history)
            return False
        if api.turns_field in body:
            body[api.turns_field] = as_data(body[api.turns_field])
        exchange = Exchange(api, body)
        may_use_tools = exchange.uses_tools or bool(body.get("prompt"))  # A stored prompt may offer some.
        self._must_hold = self._must_hold and (may_use_tools or self._agent is not None)
        if self._agent or may_use_tools or api.is_stored(body):  # A later turn may build on one without tools.
            self.exchange = exchange
        if self._agent is not None:
            noted = partial(self.own_model, body), lambda: exchange.history
            self._contact = noting.note(*noted, bool(exchange.tool_names), self._agent)
        if self._agent is None and (resumed := retries.WAITING.continued_by(exchange)):
            self.resumed, self.invocation = resumed, self._with_body(resumed.with_feedback(exchange))
            resumed.catch_up(exchange)
        if self._may_answer or not self._is_hooked:
            self._may_hold_write = writes.may_hold(self.resumed.agent if self.resumed else self._agent, exchange)
            self._must_hold = self._must_hold or self._may_hold_write
        if self._agent is None and may_use_tools:
            self.loop = loop = loops.loop_of(self.client.name, exchange)
            is_alone = loop.supervisor is None and loop.run is None and self.resumed is None
            self._is_by_sentence = is_alone and not self._may_hold_write and _releases_sentences(body)
        return may_use_tools and body.get("background") is True and not body.get("stream")

    def _begin_call(self) -> AbstractContextManager[object]:
        if self._agent is None or self.exchange is None:
            return nullcontext()
        self._record_results()
        outer, client = current_call(), self.invocation.instance
        call = RECORDER.start_call("llm", self.exchange.model, messages=None if self._is_hooked else self.exchange.sent)
        self._call = call
        with self.guard:
            recorded = call if call.open or outer is None else outer
            recorded.base_url, recorded.is_counted = str(getattr(client, "base_url", "")), _traces_itself(client)
        return call

    @contextmanager
    def _reporting_parse_errors(self) -> Iterator[None]:
        """A `parse` helper raises on a reply that does not fit its type. The error holds the reply's words."""
        try:
            yield
        except Exception as error:
            has_no_reply = any(kind.__name__ == "APIError" for kind in type(error).__mro__)
            if self.loop is not None and self.exchange is not None and not has_no_reply:
                with self.guard:
                    if callable(self._options.post_parser):
                        self.steps = self.exchange.steps()
                        self.turn.take_over(self.exchange)
                        ended.begin(self, FLAG).fail(error)
            raise

    def _response_to_hold(self, result: Any) -> Any:
        """Behind a gate a stream is read to its end first, so that none of it passes before the decision."""
        with self.guard:
            response = wire.http_response(result) if self._must_hold and self.exchange else None
            self._is_by_sentence = self._is_by_sentence and response is not None and wire.is_event_stream(response)
            return None if self._is_by_sentence else response

    def _record_results(self) -> None:
        if self._agent and self.exchange and not self._is_hooked:
            with self.guard:
                histories.catch_up(self._agent, self.exchange.steps())

    def _receive(self, result: Any, on_close: Callable[[Callable[[], Any]], Any]) -> None:
        if self.exchange is None:
            return
        with self.guard:
            response = wire.http_response(result)
            if response is not None and not response.is_closed:
                CLEANUP.start()
                if self._is_by_sentence:
                    response.stream = sentences.Gated(response, self)
                    return
                response.stream = tap = wire.Tap(response, on_close)
                if self._contact is not None:
                    self._watch(self._contact, tap.events)
                if self._call is not None:
                    self._call.stream()
                return
            self._take([mapping(as_data(result))] if response is None else wire.events(response), is_whole=True)
        if self._call is not None:
            self._call.end()

    def _watch(self, contact: Contact, so_far: Callable[[], list[Json]]) -> None:
        """The model may judge a sentence of its reply only once it is known to have written it."""

        def said() -> str:
            assert self.api is not None
            with noting.GUARD:
                return self.api.words(self.api.gather(so_far())).text
            return ""

        self._stop_watching = contact.watch(said)

    def _take(self, events: list[Json], is_whole: bool) -> None:
        exchange = self.exchange
        assert exchange is not None
        api, reply = exchange.api, exchange.api.gather(events)
        exchange.take(reply)
        if self._may_answer:
            self.turn.take_over(exchange)
        said, gap = api.words(reply)
        if self._contact is not None:
            self._contact.add([*exchange.replied, said])
            if self._stop_watching is not None:
                self._stop_watching()
                self._stop_watching = None
        if any(message.results for message in exchange.replied):
            self._record_results()
        if self._call is not None:
            self._call.end(Reply(api, reply))
            if not self._is_hooked:
                histories.hear(self._call, exchange.replied, exchange.uses_tools)
        if self._may_answer and (exchange.uses_tools or self._agent):
            self.steps = exchange.steps()
            if self.loop is not None:
                self.loop.note(Run("", tuple(self.steps)).question, exchange.replied)
            self.turn.hear(said, api.is_interim(reply))
            if not api.is_interim(reply) and (said.strip() or gap):
                is_cut_short = bool(said) and not (is_whole or api.is_finished(reply))
                self.answer = Answer(said, gap or (_BROKEN_OFF if is_cut_short else ""))

    def _streamed(self, so_far: Callable[[], Any]) -> None:
        if pending := self._end_stream(so_far):
            pending.wait()

    async def _streamed_async(self, so_far: Callable[[], Any]) -> None:
        if pending := self._end_stream(so_far):
            await pending.wait_async()

    @deferred
    def _end_stream(self, so_far: Callable[[], Any]) -> Pending[Any] | None:
        """The audit to wait for, if the stream was an answer. It has been shown by now, so it can only be flagged."""
        is_abandoned = isinstance(sys.exception(), GeneratorExit)  # Whoever dropped the stream waits for nothing.
        with self.guard:
            response = so_far()
            self._take(wire.events(response), is_whole=b"[DONE]" in response.content[-20:])
        if self._call is not None:
            self._call.end()
        with self._where_it_was_sent():
            pending = ended.flag(self) if self.is_answer else self._screen(may_withhold=False)
        return None if is_abandoned else pending

    @contextmanager
    def _where_it_was_sent(self) -> Iterator[None]:
        """Whoever reads the stream may be elsewhere."""
        with setting(here, NOWHERE), setting(chosen, self._chosen):
            yield


def _releases_sentences(body: Json) -> bool:
    gate = Gate(rollout.default_gate(), release=config.default_release)
    return bool(body.get("stream")) and gate.releases_sentences


def _traces_itself(client: object) -> bool:
    """Anthropic's client does so by default, through the global provider."""
    is_on = mapping(mapping(getattr(client, "open_telemetry", None)).get("traces")).get("enabled")
    return bool(is_on) and not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
