"""The run of a conversation that no agent encloses. It is known to be one only once its answer comes."""

from typing import TYPE_CHECKING, Any

from drift_otel.gate.attempts import Attempts
from drift_otel.gate.policy import DEFAULT, FLAG, Answer, Gate, Outcome
from drift_otel.integrations import hooking
from drift_otel.integrations.clients import asides, wire
from drift_otel.live import histories
from drift_otel.live.recorder import RECORDER, Agent
from drift_otel.model.run import Run
from drift_otel.runtime import rollout
from drift_otel.runtime.pending import Pending
from drift_otel.runtime.scope import NOWHERE

if TYPE_CHECKING:
    from drift_otel.integrations.clients.request import Request


class Conversation(Attempts):
    """One that has just ended, with the requests that `revise` makes in its place."""

    def __init__(self, request: "Request", gate: Gate, is_async: bool = False) -> None:
        self._request, self._is_async = request, is_async
        super().__init__(begin(request, gate))

    def attempt(self) -> Any:
        with self.agent.guard:
            self._request = self._request.asking_again(self.agent, self.feedback)
        return self._request.send_async() if self._is_async else self._request.send()

    def submit(self, answer: Answer | None) -> Pending[Outcome] | None:
        """A retry that asks for tools goes to the program, and the run goes on with the program's next request."""
        return None if self._request.wait_for_tools(self.agent) else super().submit(answer)

    def answer(self, result: Any) -> Answer:
        answer = self._request.answer
        if answer.asides:  # A provider that holds the conversation would want the results of the calls.
            self.cannot_retry()
        if self.agent.gate.intended.mode != "edit":
            return answer
        return answer._replace(edit=wire.editor(result, answer.text))


def begin(request: "Request", gate: Gate) -> Agent:
    """The agent whose answer the reply is, with the conversation so far as its steps."""
    if request.resumed is not None:
        with request.resumed.agent.guard:
            request.note_model_on(request.resumed.agent)
        return request.resumed.agent
    agent = request.loop.agent_for(request.answer.text, gate) if request.loop else None
    question = Run("", tuple(request.steps)).question
    agent = agent or RECORDER.start_agent(request.client.name, question, gate=gate, within=NOWHERE)
    agent.notes[hooking.FRAMEWORK] = request.client.name
    agent.guard.fault = agent.guard.fault or request.guard.fault
    with agent.guard:
        request.note_model_on(agent)
        histories.replay(agent, request.steps, request.answer.text)
        if said := asides.of_turn(request.turn.earlier(request.steps)).text:  # It has left, and only gets its findings.
            agent.record("handoff", said, agent.task, agent.name)
    return agent


def flag(request: "Request") -> Pending[Outcome] | None:
    """For an answer that has been shown. Gives the audit, if it is to be waited for."""
    return Conversation(request, FLAG if rollout.is_enforcing() else DEFAULT).report_only(None)


def end_supervisor(request: "Request") -> Pending[Outcome] | None:
    """After a sub-agent's report was withheld."""
    loop = request.loop
    return loop.withhold(request.answer) if loop and loop.supervisor else None
