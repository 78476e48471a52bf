"""What a framework gives its caller beside the answer: other fields, text with a call, and the stored conversation."""

import asyncio
import operator
from contextlib import suppress
from typing import Annotated, TypedDict

import pytest

import drift_otel as drift
from drift_otel.gate.stores import WITHHELD
from tests.frameworks.test_shapes import ASKED, SEARCH, adk_agent, adk_events, graph_agent, script  # noqa: F401
from tests.integrations.facts import BAD, GOOD, PAGE, QUESTION
from tests.integrations.team import search

# ruff: noqa: F811
MIXED = f"{GOOD} Its first keeper was Maud Tessier, from 1902."
TURNS = [
    ("block", [BAD], WITHHELD),
    ("revise", [BAD, BAD], WITHHELD),
    ("revise", [BAD, GOOD], GOOD),
    ("edit", [MIXED], GOOD),
]
EACH_TURN = pytest.mark.parametrize(("gate", "replies", "kept"), TURNS)
THREAD = {"configurable": {"thread_id": "1"}}


def is_clean(value):
    return "in 1902" not in str(value) and "from 1902" not in str(value) and "not accepted" not in str(value)


class Research(TypedDict, total=False):
    question: str
    page: str
    notes: Annotated[list, operator.add]
    extra: object
    answer: str


class Shown(TypedDict):
    answer: str


def research_graph(early, answer=GOOD, saver=None, **options):
    from langchain_core.tools import tool
    from langgraph.graph import StateGraph

    def look(state):
        return {"page": tool(search).invoke("Orlen"), **early}

    def write(state):
        return {"answer": answer}

    return StateGraph(Research, **options).add_sequence([look, write]).set_entry_point("look").compile(saver)


@pytest.mark.parametrize("early", [{"notes": [BAD]}, {"extra": {"facts": [{"text": BAD}]}}])
def test_a_field_that_an_earlier_node_wrote_is_read(seen, script, early):
    script()
    with pytest.raises(drift.Blocked):
        research_graph(early).invoke({"question": QUESTION})
    assert research_graph(early, output_schema=Shown).invoke({"question": QUESTION}) == {"answer": GOOD}


def test_plans_ids_and_counters_in_a_state_do_not_withhold(seen, script):
    script()
    extra = {"run_id": "7f3a9c21-55d0", "rounds": 3, "tokens": 5123, "next": "write", "seconds": 41.7, "done": True}
    early = {
        "notes": ["Search the harbour archive for the top 5 records.", "Perhaps it opened in 1880?"],
        "extra": extra,
    }
    assert research_graph(early).invoke({"question": QUESTION})["answer"] == GOOD


def test_a_thread_keeps_no_field_of_a_withheld_answer(seen, script):
    from langgraph.checkpoint.memory import InMemorySaver

    script()
    saver = InMemorySaver()
    research_graph({"notes": ["Look for the keeper."]}, saver=saver).invoke({"question": QUESTION}, THREAD)
    graph = research_graph({"notes": [BAD]}, BAD, saver)
    with pytest.raises(drift.Blocked):
        graph.invoke({"question": QUESTION}, THREAD)
    saved = graph.get_state(THREAD)
    assert saved.values == {"question": QUESTION, "page": PAGE, "notes": ["Look for the keeper."], "answer": WITHHELD}
    assert saved.next == ()
    assert not any(step.values.get("answer") == BAD for step in graph.get_state_history(THREAD))


@EACH_TURN
@pytest.mark.parametrize("way", ["hook", "adapter", "async", "decorator"])
async def test_a_thread_holds_what_the_caller_got(seen, script, endpoint, way, gate, replies, kept):
    from langgraph.checkpoint.memory import InMemorySaver

    from drift_otel.adapters.langchain import DriftMiddleware

    script(SEARCH, *replies, GOOD, gate=gate)
    adapters = [DriftMiddleware(gate)] if way in ("adapter", "async") else []
    graph = graph_agent(search, *adapters, checkpointer=InMemorySaver())

    @drift.agent(gate=gate)
    def main(question, feedback=None):
        return graph.invoke({"messages": [("user", feedback or question)]}, THREAD)["messages"][-1].text

    with suppress(drift.Blocked):
        if way == "async":
            assert is_clean(await graph.ainvoke(ASKED, THREAD))
        else:
            assert is_clean(main(QUESTION) if way == "decorator" else graph.invoke(ASKED, THREAD))
    saved = graph.get_state(THREAD)
    assert ([message.text for message in saved.values["messages"]], saved.next) == ([QUESTION, "", PAGE, kept], ())
    history = list(graph.get_state_history(THREAD))
    assert [step.parent_config for step in history] == [*(step.config for step in history[1:]), None]
    assert is_clean(history) or way == "decorator"
    assert graph.invoke(ASKED, THREAD)["messages"][-1].text == GOOD


@pytest.mark.parametrize("fails", [False, True])
def test_a_gate_that_stops_nothing_leaves_a_threads_history_as_it_is(seen, script, fails):
    from langchain.agents.middleware import after_agent
    from langgraph.checkpoint.memory import InMemorySaver

    @after_agent
    def last(state, runtime):
        if fails:
            raise KeyError

    def history(gate):
        script(SEARCH, GOOD, gate=gate)
        graph = graph_agent(search, last, checkpointer=InMemorySaver())
        with suppress(KeyError):
            graph.invoke(ASKED, THREAD)
        steps = graph.get_state_history(THREAD)
        return [(s.next, len(s.values["messages"]), [(bool(t.result), t.error) for t in s.tasks]) for s in steps]

    assert history("block") == history("flag")


@pytest.mark.parametrize("mode", ["updates", "values", "messages", ["messages", "updates"]])
async def test_a_revised_stream_shows_neither_the_draft_nor_the_feedback(seen, script, mode):
    from drift_otel.adapters.langchain import DriftMiddleware

    script(*[SEARCH, BAD, GOOD] * 2)
    graph = graph_agent(search, DriftMiddleware("revise"))
    for items in (
        list(graph.stream(ASKED, stream_mode=mode)),
        [x async for x in graph.astream(ASKED, stream_mode=mode)],
    ):
        assert is_clean(items)
        assert "1874" in str(items)


@EACH_TURN
async def test_an_adk_session_holds_what_the_caller_got(seen, script, gate, replies, kept):
    from google.adk.runners import InMemoryRunner

    script(SEARCH, *replies, gate=gate)
    options = {} if gate == "edit" else {"output_key": "found"}
    runner = InMemoryRunner(adk_agent("writer", tools=[search], **options), app_name="app")
    with suppress(drift.Blocked):
        await runner.run_debug(QUESTION, user_id="ann", session_id="1", quiet=True)
    session = await runner.session_service.get_session(app_name="app", user_id="ann", session_id="1")
    assert [event.content.parts[0].text for event in session.events] == [QUESTION, None, None, kept]
    assert session.state == ({"found": GOOD} if options and kept == GOOD else {})


async def test_a_later_adk_agent_sees_the_events_that_are_held(seen, script, endpoint):
    from google.adk.agents import SequentialAgent

    script(SEARCH, GOOD, GOOD)
    agents = [adk_agent("a", tools=[search], output_key="found"), adk_agent("b", instruction="Repeat: {found}")]
    await adk_events(SequentialAgent(name="both", sub_agents=agents))
    assert f"Repeat: {GOOD}" in str(endpoint.requests[-1])


def sdk_agent(**tool_options):
    import agents
    import openai

    model = agents.OpenAIChatCompletionsModel("scripted", openai.AsyncOpenAI())
    return agents.Agent("writer", model=model, tools=[agents.function_tool(search, **tool_options)])


@pytest.mark.parametrize("has_session", [False, True])
async def test_the_agents_sdk_keeps_no_draft(seen, script, has_session):
    import agents

    script(SEARCH, BAD, SEARCH, GOOD, gate="revise")
    session = agents.SQLiteSession("1") if has_session else None
    result = await agents.Runner.run(sdk_agent(), QUESTION, session=session)
    items = await session.get_items() if session else result.to_input_list()
    assert (is_clean(items), len(items), GOOD in str(items[-1])) == (True, 6, True)


@EACH_TURN
@pytest.mark.parametrize("is_async", [False, True])
async def test_an_outer_decorator_amends_an_agents_sdk_session(seen, script, is_async, gate, replies, kept):
    import agents

    script(SEARCH, *replies)
    session = agents.SQLiteSession("1")

    async def main(question, feedback=None):
        return (await agents.Runner.run(sdk_agent(), feedback or question, session=session)).final_output

    def blocking(question, feedback=None):
        return asyncio.run(main(question, feedback))

    with suppress(drift.Blocked):
        gated = drift.agent(main if is_async else blocking, gate=gate)
        await (gated(QUESTION) if is_async else asyncio.to_thread(gated, QUESTION))
    items = await session.get_items()
    assert (is_clean(items), len(items)) == (True, 3 if kept == WITHHELD else 4)


def pydantic_agent(output_type=str, **tool_options):
    from pydantic_ai import Agent, Tool

    return Agent("openai-chat:scripted", tools=[Tool(search, **tool_options)], output_type=output_type)


@EACH_TURN
async def test_pydantic_ais_nodes_come_after_the_gate(seen, script, gate, replies, kept):
    script(SEARCH, *replies, gate=gate)
    shown = []
    with suppress(drift.Blocked):
        async with pydantic_agent().iter(QUESTION) as run:
            async for node in run:
                shown.append(repr(node))
        assert is_clean(run.result.all_messages())
    assert is_clean(shown)
    assert shown[-1].startswith("End") is (kept == GOOD)


async def streamed_nodes(shown, by_hand=False):
    async def show(node):
        if agent.is_model_request_node(node):
            async with node.stream(run.ctx) as stream:
                shown.extend([event async for event in stream])

    agent = pydantic_agent()
    async with agent.iter(QUESTION) as run:
        node = run.next_node
        while by_hand and not agent.is_end_node(node):
            await show(node)
            node = await run.next(node)
        if not by_hand:
            async for node in run:
                await show(node)
    return run.result.output


@pytest.mark.parametrize("by_hand", [False, True])
async def test_a_streamed_node_waits_for_the_gate(seen, script, by_hand):
    script(SEARCH, GOOD, SEARCH, BAD)
    right, wrong = [], []
    assert await streamed_nodes(right, by_hand) == GOOD
    with pytest.raises(drift.Blocked):
        await streamed_nodes(wrong, by_hand)
    assert ("1874" in str(right), "in 1902" in str(wrong), seen.decisions) == (True, False, ["pass", "block"])


async def graph_stream():
    return list(graph_agent().stream(ASKED))


async def sdk_stream():
    import agents

    return [event async for event in agents.Runner.run_streamed(sdk_agent(), QUESTION).stream_events()]


async def pydantic_stream():
    async with pydantic_agent().run_stream_events(QUESTION) as events:
        return [event async for event in events]


async def pydantic_text_stream():
    async with pydantic_agent().run_stream(QUESTION) as result:
        return [text async for text in result.stream_text()]


@pytest.mark.parametrize("gate", ["flag", "block"])
@pytest.mark.parametrize("stream", [pydantic_text_stream, pydantic_stream, sdk_stream, graph_stream])
async def test_a_streamed_model_call_is_recorded_once(seen, script, stream, gate):
    script(SEARCH, GOOD, gate=gate)
    await stream()
    assert [step.output for step in seen.steps("llm")] == ["", GOOD]
    assert sum(span.name.startswith("chat") for span in seen.spans) == 2


async def adk_stream():
    return await adk_events(adk_agent("writer", tools=[search]))


async def graph_states():
    return [state async for state in graph_agent().astream(ASKED, stream_mode="values")]


async def graph_states_and_updates():
    return list(graph_agent().stream(ASKED, stream_mode=["updates", "values"]))


ENVELOPES = pytest.mark.parametrize("options", [{}, {"subgraphs": True}, {"version": "v2"}], ids=str)


def two_speakers(way, first):
    from langchain_core.messages import AIMessage
    from langgraph.config import get_stream_writer
    from langgraph.graph import START, MessagesState, StateGraph

    class State(MessagesState):
        draft: str

    def early(state):
        drift.tool(search)(QUESTION)
        if way == "writer":
            for word in first.split():
                get_stream_writer()(f"{word} ")
        return {"message": {"messages": [AIMessage(first)]}, "field": {"draft": first}, "writer": {}}[way]

    def late(state):
        return {"messages": [AIMessage("Its first keeper was Maud Tessier.")], "draft": "done"}

    return StateGraph(State).add_sequence([early, late]).add_edge(START, "early").compile()


@ENVELOPES
@pytest.mark.parametrize(
    ("way", "mode"),
    [
        ("message", "messages"),
        ("message", ["messages"]),
        ("message", "updates"),
        ("message", "values"),
        ("field", "updates"),
        ("writer", "custom"),
        ("writer", ["updates", "custom"]),
    ],
)
def test_what_an_earlier_node_streamed_is_read(seen, way, mode, options):
    drift.instrument(gate="block")
    assert list(two_speakers(way, GOOD).stream(ASKED, stream_mode=mode, **options))
    with pytest.raises(drift.Blocked):
        list(two_speakers(way, BAD).stream(ASKED, stream_mode=mode, **options))
    assert two_speakers(way, BAD).invoke(ASKED)["draft"] == "done"


@ENVELOPES
@pytest.mark.parametrize("mode", ["messages", "updates", "values", ["messages", "updates"]], ids=str)
def test_a_decorated_function_may_pass_a_graphs_stream_on(seen, script, mode, options):
    @drift.agent(gate="block")
    def main(question):
        yield from graph_agent().stream(ASKED, stream_mode=mode, **options)

    script(SEARCH, GOOD, SEARCH, BAD, gate="flag")
    assert list(main(QUESTION))
    with pytest.raises(drift.Blocked):
        list(main(QUESTION))


async def test_a_mistake_that_was_mended_on_the_way_withholds_no_final_state(seen, script):
    script(*[SEARCH, [BAD, SEARCH], GOOD] * 2)
    for state in (graph_agent().invoke(ASKED), await graph_agent().ainvoke(ASKED)):
        assert state["messages"][-1].text == GOOD


@pytest.mark.parametrize("gate", ["block", "edit"])
@pytest.mark.parametrize("added", [{"refusal": BAD}, {"audio": {"id": "a", "transcript": BAD}}])
def test_the_words_beside_a_messages_content_are_read(seen, added, gate):
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph

    def reply(state):
        drift.tool(search)(QUESTION)
        return {"messages": [AIMessage(GOOD, additional_kwargs=added)]}

    drift.instrument(gate=gate)
    with pytest.raises(drift.Blocked) as raised:
        StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile().invoke(ASKED)
    assert BAD in raised.value.report.answer


@pytest.mark.parametrize("gate", ["flag", "block"])
async def test_a_streamed_run_that_is_out_of_turns_is_unchecked(seen, script, gate):
    import agents

    script(SEARCH, SEARCH, gate=gate)
    with pytest.raises(agents.MaxTurnsExceeded):
        async for _ in agents.Runner.run_streamed(sdk_agent(), QUESTION, max_turns=2).stream_events():
            pass
    assert seen.decisions == ["unchecked"]


async def test_the_guardrail_works_where_the_provider_holds_the_conversation(seen, script):
    import agents

    from drift_otel.adapters.openai_agents import DriftGuardrail

    script(SEARCH, GOOD, SEARCH, BAD, gate="flag")
    agent = sdk_agent().clone(output_guardrails=[DriftGuardrail("block")])
    assert (await agents.Runner.run(agent, QUESTION, auto_previous_response_id=True)).final_output == GOOD
    with pytest.raises(agents.OutputGuardrailTripwireTriggered):
        await agents.Runner.run(agent, QUESTION, conversation_id="conversation-1")


@pytest.mark.parametrize(
    "stream", [graph_stream, graph_states, graph_states_and_updates, sdk_stream, pydantic_stream, adk_stream]
)
async def test_streamed_text_that_came_with_a_call_is_read(seen, script, stream):
    script(["It may have opened in 1880. Let me look.", SEARCH], GOOD, SEARCH, [BAD, SEARCH], GOOD)
    await stream()
    with pytest.raises(drift.Blocked):
        await stream()


@pytest.mark.parametrize("stream", [graph_stream, adk_stream])
async def test_an_answer_is_edited_beside_such_text(seen, script, stream):
    script(["Let me look.", SEARCH], MIXED, ["Let me look.", SEARCH], [BAD, SEARCH], GOOD, gate="edit")
    assert is_clean(await stream())
    with pytest.raises(drift.Blocked):
        await stream()


def book(query: str) -> str:
    """Books a visit."""
    return "Booked."


async def graph_pause():
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.checkpoint.memory import InMemorySaver

    asking = [HumanInTheLoopMiddleware({"book": True})]
    graph = create_agent("openai:scripted", [search, book], middleware=asking, checkpointer=InMemorySaver())
    try:
        return graph.invoke(ASKED, THREAD)["__interrupt__"]
    finally:
        assert is_clean(graph.get_state(THREAD).values)


async def sdk_pause():
    import agents

    agent = sdk_agent()
    agent.tools.append(agents.function_tool(book, needs_approval=True))
    return (await agents.Runner.run(agent, QUESTION)).interruptions


async def pydantic_pause():
    from pydantic_ai import DeferredToolRequests

    agent = pydantic_agent([str, DeferredToolRequests])
    agent.tool_plain(book, requires_approval=True)
    return (await agent.run(QUESTION)).output.approvals


async def adk_pause():
    from google.adk.tools import FunctionTool

    return await adk_events(adk_agent("writer", tools=[search, FunctionTool(book, require_confirmation=True)]))


@pytest.mark.parametrize("pause", [graph_pause, sdk_pause, pydantic_pause, adk_pause])
@pytest.mark.parametrize("gate", ["block", "revise", "edit"])
async def test_the_text_of_a_pause_is_read(seen, script, pause, gate):
    booking = ("book", {"query": "Orlen"})
    script(SEARCH, [f"{GOOD} Shall I book a visit?", booking], SEARCH, [BAD, booking], gate=gate)
    assert await pause()
    with pytest.raises(drift.Blocked):
        await pause()
    assert len(seen.reports) == 2


async def test_a_streamed_draft_that_the_agents_own_validator_rejected_is_read(seen, script):
    from pydantic_ai import ModelRetry

    agent = pydantic_agent()

    @agent.output_validator
    def insist(output):
        if output != GOOD:
            raise ModelRetry("Try again.")
        return output

    script(*[SEARCH, BAD, GOOD] * 2)
    assert (await agent.run(QUESTION)).output == GOOD
    with pytest.raises(drift.Blocked):
        async with agent.run_stream_events(QUESTION) as events:
            assert BAD not in str([event async for event in events])
