"""The one driver of an agent's attempts: it holds an answer, has it judged, and retries, edits or withholds it."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Generator, Iterable, Iterator
from contextlib import aclosing, asynccontextmanager, closing, contextmanager
from dataclasses import replace
from inspect import isawaitable
from typing import TYPE_CHECKING, Any

from drift_otel.gate.feedback import appended
from drift_otel.gate.policy import Answer, Blocked, Outcome
from drift_otel.gate.stores import Store
from drift_otel.runtime import rollout
from drift_otel.runtime.generators import let_the_loop_run, relay, relay_async
from drift_otel.runtime.guard import Guard
from drift_otel.runtime.pending import Pending
from drift_otel.runtime.scope import Place, Scope

if TYPE_CHECKING:
    from drift_otel.gate.sentences.held import Held
    from drift_otel.gate.sentences.release import Release
    from drift_otel.live.agents import Agent
    from drift_otel.model.report import Report

_STORES = "stores"


class Paused(Exception):
    """Names the end of a run that waits for a person or for a tool's result."""


class Attempts(Scope):
    """One invocation of an agent. A way in overrides `attempt` and `answer`, and calls one driver.

    The drivers are `run`, `run_async`, `stream` and `stream_async`. A framework that runs the loop itself calls
    `decide` or `decide_async` on each answer, and sends the agent back while there is `feedback`.
    """

    def __init__(self, agent: "Agent") -> None:
        self.agent, self.span = agent, agent.span
        self.feedback = ""
        """What to tell the agent, if its last answer was sent back."""
        self.outcome: Outcome | None = None
        """What was last decided. None if nobody waited for it."""
        self.is_decided = False
        self.is_stream = False
        self.items: list[Any] = []
        """What the latest attempt has streamed."""
        self._submitted: Answer | None = None
        self._sentences: Release | None = None
        self.returned: Any = None
        """What a stream's generator returned, which a caller gets from `yield from`."""

    def attempt(self) -> Any:
        """Runs the agent once, with `feedback` if there is any. Gives a value, a coroutine or a stream."""
        raise NotImplementedError

    def answer(self, result: Any) -> Answer | None:
        """All that the caller would get from a result, which for a stream is its items. None if the agent paused."""
        raise NotImplementedError

    def holder(self) -> "Held | None":
        """What reads the text out of a stream's items, for `release="sentence"`. Without it, they are all held."""
        return None

    def withheld(self, report: "Report") -> Any:
        """What the caller gets in place of a withheld answer."""
        raise Blocked(report)

    def tidied(self, items: list[Any]) -> list[Any]:
        """The items of a held stream as they are released, without any trace of the answers that were sent back."""
        return items

    def keep_in_step(self, store: Store) -> None:
        """Has a store amended once the agent's gate has decided."""
        self.agent.notes.setdefault(_STORES, []).append(store)

    def submit(self, answer: Answer | None) -> Pending[Outcome] | None:
        """Has an answer audited."""
        if answer is not None:
            return self.agent.end(answer, self._sentences.decide if self._sentences else None)
        self.agent.fail(Paused())
        return None

    @property
    def holds(self) -> bool:
        """Whether nothing that is streamed may pass before the decision."""
        return self.agent.gate.holds_streams

    def cannot_retry(self) -> None:
        self.agent.gate = replace(self.agent.gate, retries=0)

    def place(self) -> Place:
        return self.agent.place()

    def fail(self, error: BaseException) -> None:
        self.agent.fail(error)

    def run(self) -> Any:
        with self:
            result = self.attempt()
        return self.finish(result)

    async def run_async(self) -> Any:
        with self:
            result = await self.attempt()
        return await self.finish_async(result)

    def finish(self, result: Any) -> Any:
        """`run`, after a first attempt that has been made."""
        with self._amending():
            self._judge(result)
            while not self.is_decided:
                with self:
                    result = self.attempt()
                self._judge(result)
            return self._release(result)

    async def finish_async(self, result: Any) -> Any:
        async with self._amending_async():
            await self._judge_async(result)
            while not self.is_decided:
                with self:
                    result = await self.attempt()
                await self._judge_async(result)
            return await self._release_async(result)

    def decide(self, result: Any) -> Any:
        """Judges one answer, and gives what may go on. Once an answer has gone on, later calls change nothing."""
        self._judge(result)
        return self._release(result) if self.is_decided else result

    async def decide_async(self, result: Any) -> Any:
        await self._judge_async(result)
        return await self._release_async(result) if self.is_decided else result

    def early(self, source: Iterable[Any], items: list[Any]) -> Generator[Any, None, None]:
        """Reads a stream behind a gate into `items`, and gives what may leave before the decision."""
        if sentences := self._by_sentence(items):
            yield from sentences.early(source)
            return
        for item in source:
            items.append(item)
            while items and self.agent.is_off:
                yield items.pop(0)

    async def early_async(self, source: AsyncIterable[Any], items: list[Any]) -> AsyncGenerator[Any, None]:
        if sentences := self._by_sentence(items):
            async with aclosing(sentences.early_async(source)) as cleared:
                async for item in cleared:
                    yield item
                    await let_the_loop_run()
            return
        async for item in source:
            items.append(item)
            while items and self.agent.is_off:
                yield items.pop(0)
                await let_the_loop_run()

    def rest(self, released: Iterable[Any]) -> list[Any]:
        """Of the items of an answer that may go on, those that `early` has not given."""
        return self._sentences.rest(list(released)) if self._sentences else list(released)

    def report_only(self, result: Any) -> Pending[Outcome] | None:
        """Has an answer audited, and neither waits nor acts. Gives the audit, if the gate would wait for it."""
        if self.is_decided:
            return None
        self.is_decided, self.feedback, self.outcome, self._submitted = True, "", None, Answer("")
        with self.agent.guard:
            self._submitted = self.answer(result)
            if self._sentences and self._submitted:
                self._submitted = self._sentences.written(self._submitted)
        pending = self.submit(self._submitted)
        return pending if self.agent.waits else None

    def _judge(self, result: Any) -> None:
        try:
            if pending := self.report_only(result):
                self._note(pending.wait())
        except BaseException as error:
            self.fail(error)
            raise

    async def _judge_async(self, result: Any) -> None:
        try:
            if pending := self.report_only(result):
                self._note(await pending.wait_async())
        except BaseException as error:
            self.fail(error)
            raise

    def _note(self, outcome: Outcome) -> None:
        self.outcome = outcome
        if outcome.action == "retry":
            self.is_decided, self.feedback = False, outcome.text

    def _release(self, result: Any) -> Any:
        """An answer is changed only once. It stays withheld, even if a framework swallows the exception."""
        outcome, answer, self._submitted = self.outcome, self._submitted, None
        if outcome is None or (answer is None and not outcome.is_withheld):
            return result
        if outcome.action == "release":
            return _with_findings(result, outcome.text, self.is_stream) if outcome.text else result
        if outcome.action == "edit" and answer and answer.edit:
            with Guard("editing an answer"):
                return answer.edit(outcome.text)
        self.outcome = replace(outcome, action="withhold")
        return self.withheld(outcome.report)

    async def _release_async(self, result: Any) -> Any:
        released = self._release(result)
        return await released if self._action == "withhold" and isawaitable(released) else released

    @property
    def _action(self) -> str:
        return self.outcome.action if self.outcome else "release"

    def _passing(self) -> Any:
        self.is_stream = True
        return self._held() if self.holds else self._all_items()

    def _passing_async(self) -> Any:
        self.is_stream = True
        return self._held_async() if self.holds else self.attempt()

    def _passed(self, item: object) -> None:
        if not self.holds:
            self.items.append(item)

    def _ended(self) -> None:
        if not self.holds:
            self._judge(self.items)

    async def _ended_async(self) -> None:
        if not self.holds:
            await self._judge_async(self.items)

    def _all_items(self) -> Generator[Any, Any, Any]:
        self.returned = yield from self.attempt()
        return self.returned

    def _held(self) -> Generator[Any, Any, Any]:
        with self._amending():
            while not self.is_decided:
                self.items.clear()
                with closing(self._all_items()) as source, closing(self.early(source, self.items)) as early:
                    for item in early:
                        _refuse_sent((yield item))
                self._judge(self.items)
            for item in self._before_withheld():
                _refuse_sent((yield item))
            released = self._release(self.items)
        for item in self._as_items(released):
            _refuse_sent((yield item))
        return self.returned if self._action == "release" else None

    async def _held_async(self) -> AsyncGenerator[Any, Any]:
        async with self._amending_async():
            while not self.is_decided:
                self.items.clear()
                async with aclosing(self.attempt()) as source, aclosing(self.early_async(source, self.items)) as early:
                    async for item in early:
                        _refuse_sent((yield item))
                await self._judge_async(self.items)
            for item in self._before_withheld():
                _refuse_sent((yield item))
                await let_the_loop_run()
            released = await self._release_async(self.items)
        for item in self._as_items(released):
            _refuse_sent((yield item))
            await let_the_loop_run()

    def _as_items(self, released: Any) -> list[Any]:
        return [released] if self._action == "withhold" else self.tidied(self.rest(released))

    def _by_sentence(self, items: list[Any]) -> "Release | None":
        if self.agent.gate.releases_sentences and (held := self.holder()) is not None:
            from drift_otel.gate.sentences.release import Release

            self._sentences = Release(self.agent, held, items)
        return self._sentences

    def _before_withheld(self) -> list[Any]:
        outcome, sentences = self.outcome, self._sentences
        return sentences.before_withheld(outcome.report) if sentences and outcome and outcome.is_withheld else []

    @contextmanager
    def _amending(self) -> Iterator[None]:
        """However the block ends, the stores are amended before the caller goes on."""
        try:
            yield
        finally:
            for store in self.agent.notes.pop(_STORES, ()):
                store.amend(self.outcome)

    @asynccontextmanager
    async def _amending_async(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            for store in self.agent.notes.pop(_STORES, ()):
                await store.amend_async(self.outcome)


def stream(begin: Callable[[], Attempts]) -> Generator[Any, Any, Any]:
    """Begins with the first `next`. Under `flag` the items pass as they come; else none passes before the decision."""
    return relay(rollout.carried(begin), Attempts._passing, Attempts._passed, Attempts._ended)


def stream_async(begin: Callable[[], Attempts]) -> AsyncGenerator[Any, Any]:
    return relay_async(rollout.carried(begin), Attempts._passing_async, Attempts._passed, Attempts._ended_async)


def _refuse_sent(value: object) -> None:
    if value is not None:
        raise TypeError("a stream behind a gate is read ahead of the items that it gives, so it takes no send()")


def _with_findings(result: Any, findings: str, is_stream: bool) -> Any:
    if is_stream and all(isinstance(item, str) for item in result):
        return [*result, appended(findings)]
    return f"{result}{appended(findings)}" if isinstance(result, str) else result
