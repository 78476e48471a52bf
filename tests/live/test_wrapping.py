"""A decorated function behaves as it did before."""

import asyncio
import copy
import functools
import gc
import inspect
import pickle

import pytest
from opentelemetry import trace

import drift_otel as drift
from drift_otel import config
from drift_otel.live.recorder import current_agent, current_call
from tests.live.support import PAGE, QUESTION, RIGHT, WRONG, answering, search

DECORATORS = pytest.mark.parametrize("decorate", [drift.tool, drift.llm, drift.agent], ids=["tool", "llm", "agent"])
STYLES = ["plain", "coroutine", "generator", "async_generator"]


def function_of(style, body):
    def plain(first: str, second: int = 2, *, third: bool = False):
        """Its own words."""
        return body()

    async def coroutine(first: str, second: int = 2, *, third: bool = False):
        return body()

    def generator(first: str, second: int = 2, *, third: bool = False):
        yield body()

    async def async_generator(first: str, second: int = 2, *, third: bool = False):
        yield body()

    return locals()[style]


def outcome(result):
    async def gather():
        return [item async for item in result]

    if inspect.iscoroutine(result):
        return asyncio.run(result)
    if inspect.isasyncgen(result):
        return asyncio.run(gather())[0]
    return next(iter([*result])) if inspect.isgenerator(result) else result


@DECORATORS
@pytest.mark.parametrize("style", STYLES)
def test_signature_value_and_call_count_are_unchanged(seen, decorate, style):
    calls, value = [], object()
    original = function_of(style, lambda: calls.append(1) or value)
    wrapped = decorate(original)
    assert outcome(wrapped("a", third=True)) is value
    assert calls == [1]
    assert inspect.signature(wrapped) == inspect.signature(original)
    assert (wrapped.__name__, wrapped.__doc__) == (original.__name__, original.__doc__)
    for asks in (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction):
        assert asks(wrapped) == asks(original)
    assert len([s for s in seen.spans() if s.attributes.get("drift.role") in ("agent", "tool", "llm")]) == 1


@DECORATORS
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("kind", [LookupError, KeyboardInterrupt, SystemExit])
def test_an_exception_passes_through_and_the_span_ends(seen, decorate, style, kind):
    error = kind("mine")

    def body():
        raise error

    with pytest.raises(kind) as raised:
        outcome(decorate(function_of(style, body))("a"))
    assert raised.value is error
    assert [s.attributes["error.type"] for s in seen.spans() if "error.type" in s.attributes] == [kind.__name__]
    assert current_agent() is None and current_call() is None


def test_methods_of_every_kind_record_their_own_arguments(seen):
    class Tools:
        @drift.tool
        def method(self, query):
            return self

        @drift.tool
        @classmethod
        def outside_class(cls, query):
            return cls

        @classmethod
        @drift.tool
        def inside_class(cls, query):
            return cls

        @drift.tool
        @staticmethod
        def outside_static(query):
            return query

        @staticmethod
        @drift.tool
        def inside_static(query):
            return query

        def __call__(self, query):
            return query

    @drift.agent
    def main(question):
        tools = Tools()
        assert tools.method("q") is Tools.method(tools, "q") is tools
        assert tools.outside_class("q") is Tools.outside_class("q") is Tools.inside_class("q") is Tools
        assert tools.outside_static("q") == tools.inside_static("q") == drift.tool(tools)("q") == "q"
        assert drift.tool(tools.__call__)("q") == drift.tool(functools.partial(Tools.__call__, tools))("q") == "q"

    main(QUESTION)
    assert [step.input for step in seen.steps("tool")] == ['{"query": "q"}'] * 10


def test_a_decorated_function_is_copied_and_pickled_like_any_other():
    assert copy.deepcopy({"tool": search})["tool"] is copy.copy(search) is pickle.loads(pickle.dumps(search)) is search


@DECORATORS
def test_a_generator_takes_send_and_throw_and_keeps_its_return_value(seen, decorate):
    @decorate
    def talk():
        try:
            yield (yield "first")
        except LookupError:
            yield "caught"
        return "done"

    talking = talk()
    assert [next(talking), talking.send("echo"), talking.throw(LookupError())] == ["first", "echo", "caught"]
    with pytest.raises(StopIteration, match="done"):
        next(talking)


@DECORATORS
async def test_an_async_generator_takes_send_throw_and_close(seen, decorate):
    closed = []

    @decorate
    async def talk():
        try:
            yield (yield "first")
        except LookupError:
            yield "caught"
        finally:
            closed.append(await asyncio.sleep(0, True))

    talking = talk()
    said = [await anext(talking), await talking.asend("echo"), await talking.athrow(LookupError())]
    await talking.aclose()
    assert (said, closed) == (["first", "echo", "caught"], [True])


@DECORATORS
def test_an_abandoned_generator_ends_its_span_and_leaks_no_context(seen, decorate, caplog):
    tracer = config.settings().tracer_provider.get_tracer("host")

    @decorate
    def pages():
        with tracer.start_as_current_span("the host's") as own:
            while True:
                yield trace.get_current_span() is own

    reading = pages()
    assert next(reading) and next(reading)
    assert trace.get_current_span() is trace.INVALID_SPAN and current_agent() is current_call() is None
    del reading
    assert len([s for s in seen.spans() if s.attributes.get("drift.role") in ("agent", "tool", "llm")]) == 1
    assert "Failed to detach" not in caplog.text


@DECORATORS
def test_an_async_generator_may_move_between_tasks_and_be_left_to_the_loop(seen, decorate, caplog):
    @decorate
    async def pages():
        try:
            while True:
                yield PAGE
        finally:
            await asyncio.sleep(0)

    async def consume(reading):
        for _ in range(2):
            assert await asyncio.ensure_future(anext(reading)) == PAGE

    reading = pages()
    asyncio.run(consume(reading))
    assert len([s for s in seen.spans() if s.attributes.get("drift.role") in ("agent", "tool", "llm")]) == 1
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_an_abandoned_coroutine_ends_its_span_from_another_context(seen, caplog):
    @drift.agent
    async def main(question):
        with drift.objective("Wait"):
            await asyncio.get_running_loop().create_future()

    loop = asyncio.new_event_loop()
    task = loop.create_task(main(QUESTION))
    loop.run_until_complete(asyncio.sleep(0))
    loop.close()
    del task
    gc.collect()
    assert len(seen.spans("agent")) == 1 and current_agent() is None
    assert "Failed to detach" not in caplog.text


def test_what_a_half_read_tool_gave_is_evidence(seen):
    @drift.tool
    def pages(query):
        yield {"text": PAGE}
        yield {"text": WRONG}

    @drift.agent(gate="block")
    def main(question):
        main.reading = pages(question)
        next(main.reading)
        return RIGHT

    assert main(QUESTION) == RIGHT
    assert WRONG not in seen.steps("tool")[0].output


async def test_a_plain_function_that_returns_a_coroutine_is_followed(seen):
    fetch = drift.tool(lambda query: asyncio.sleep(0, PAGE), name="fetch")

    async def work(question):
        await fetch(question)
        return WRONG

    with pytest.raises(drift.Blocked, match="contradicted"):
        await drift.agent(lambda question: work(question), gate="block")(QUESTION)


def test_decorating_twice_gives_one_step_and_keeps_the_gate(seen):
    reply = {"choices": [{"message": {"content": WRONG}}], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    ask = drift.llm(drift.llm(lambda prompt: reply))

    @drift.agent(gate="block")
    @drift.agent
    def main(question):
        drift.tool(search)(question)
        return ask(question)

    with pytest.raises(drift.Blocked):
        main(QUESTION)
    assert [step.kind for step in seen.runs[0].steps] == ["user", "tool", "llm", "answer"]
    assert sum(s.attributes.get("gen_ai.usage.input_tokens", 0) for s in seen.spans()) == 7
    with pytest.raises(drift.Blocked):
        drift.agent(answering(WRONG, gate="block"))(QUESTION)


class Rude:
    def __repr__(self):
        raise RuntimeError("no")

    def __getattr__(self, name):
        raise RuntimeError("no")


def cyclic():
    value = {"text": PAGE}
    value["self"] = value
    return value


def deep():
    return functools.reduce(lambda inner, _: [inner], range(5000), [])


@pytest.mark.parametrize(
    ("make", "decision"),
    [
        (lambda: PAGE.encode(), "pass"),
        (cyclic, "pass"),
        (lambda: type("Page", (), {"__init__": lambda self: setattr(self, "text", PAGE)})(), "pass"),
        (lambda: b"\x89PNG\r\n\x1a\n\0\0", "unchecked"),
        (Rude, "unchecked"),
        (deep, "unchecked"),
        (lambda: 10**5000, "unchecked"),
        (lambda: iter([PAGE]), "unchecked"),
    ],
)
def test_any_result_is_passed_on_and_what_cannot_be_read_is_unchecked(seen, caplog, make, decision):
    value = make()

    @drift.agent
    def main(question):
        assert drift.tool(lambda query: value, name="fetch")("kelp") is value
        return RIGHT

    assert main(QUESTION) == RIGHT
    assert (seen.decision, caplog.text) == (decision, "")


@DECORATORS
def test_a_one_shot_iterator_is_never_consumed(seen, decorate):
    given, nested = iter([1, 2]), iter([3])
    result = decorate(lambda items: {"rows": nested})(given)
    assert (list(given), list(result["rows"])) == ([1, 2], [3])
