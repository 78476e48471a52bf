import asyncio
import json

import openai
import pytest
from opentelemetry import trace

import drift_otel as drift
from drift_otel.integrations.clients import wire
from drift_otel.judges.calls import own_call
from drift_otel.live import histories
from drift_otel.providers import exchange
from tests.integrations.conftest import breaks
from tests.integrations.endpoint import said
from tests.integrations.facts import BAD, GOOD, NOTHING, PAGE, QUESTION

FUNCTION = {"name": "search", "parameters": {"type": "object"}, "strict": True}
TOOLS = [{"type": "function", "function": FUNCTION}]
SEARCH = ("search", {"query": "Orlen Lighthouse"})
ASKED = {"role": "user", "content": QUESTION}


@pytest.fixture(scope="module")
def client(server):
    """Made before the hooks are put on, as a program's may be."""
    with openai.OpenAI(base_url=server.url, api_key="none", max_retries=0) as made:
        yield made


@pytest.fixture
async def async_client(endpoint):
    async with openai.AsyncOpenAI(base_url=endpoint.url, api_key="none", max_retries=0) as made:
        yield made


def after_search(page=PAGE, tool="search"):
    call = {"id": "1", "type": "function", "function": {"name": tool, "arguments": "{}"}}
    messages = [
        ASKED,
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": page},
    ]
    return {"model": "scripted", "messages": messages, "tools": TOOLS}


def loop(client, tool=lambda query: PAGE, question=QUESTION):
    """A hand-written agent."""
    messages = [{"role": "user", "content": question}]
    while True:
        message = client.chat.completions.create(model="scripted", messages=messages, tools=TOOLS).choices[0].message
        if not message.tool_calls:
            return message.content
        call = message.tool_calls[0]
        result = tool(**json.loads(call.function.arguments))
        messages += [message, {"role": "tool", "tool_call_id": call.id, "content": result}]


def words(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def with_helper(chat, request):
    with chat.stream(**request) as stream:
        return stream.get_final_completion().choices[0].message.content


def with_lines(chat, request):
    with chat.with_streaming_response.create(**request) as response:
        return json.loads("".join(response.iter_lines()))["choices"][0]["message"]["content"]


def helpers(client):
    return client.chat.completions if hasattr(client.chat.completions, "parse") else client.beta.chat.completions


WAYS = {
    "create": lambda c, r: c.chat.completions.create(**r).choices[0].message.content,
    "parse": lambda c, r: helpers(c).parse(**r).choices[0].message.content,
    "stream": lambda c, r: words(c.chat.completions.create(**r, stream=True)),
    "stream helper": lambda c, r: with_helper(helpers(c), r),
    "raw": lambda c, r: c.chat.completions.with_raw_response.create(**r).parse().choices[0].message.content,
    "raw stream": lambda c, r: words(c.chat.completions.with_raw_response.create(**r, stream=True).parse()),
    "streaming response": lambda c, r: with_lines(c.chat.completions, r),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_asking_is_flagged_gated_and_recorded(seen, client, endpoint, way):
    endpoint.replies, endpoint.compress = [BAD, GOOD, BAD, GOOD], True
    drift.instrument()
    assert WAYS[way](client, after_search()) == BAD
    drift.instrument(gate="block")
    assert WAYS[way](client, after_search()) == GOOD
    with pytest.raises(drift.Blocked):
        WAYS[way](client, after_search())
    assert drift.agent(lambda question: WAYS[way](client, after_search()))(QUESTION) == GOOD
    assert (seen.decisions, len(endpoint.requests)) == (["block", "pass", "block", "pass"], 4)
    assert [(step.kind, step.output) for step in seen.runs[-1].steps[1:3]] == [("tool", PAGE), ("llm", GOOD)]


@pytest.mark.parametrize("stream", [False, True])
async def test_the_async_client(seen, async_client, endpoint, stream):
    async def ask(question=QUESTION):
        result = await async_client.chat.completions.create(**after_search(), stream=stream)
        return words([chunk async for chunk in result]) if stream else result.choices[0].message.content

    endpoint.replies = [BAD, GOOD, BAD, BAD, GOOD, GOOD]
    drift.instrument()
    assert await ask() == BAD
    drift.instrument(gate="block")
    assert await ask() == GOOD
    with pytest.raises(drift.Blocked):
        await ask()
    drift.instrument(gate="revise")
    assert await ask() == GOOD
    assert await drift.agent(ask)(QUESTION) == GOOD
    assert seen.decisions == ["block", "pass", "block", "pass", "pass"]


def test_a_loop_is_one_run_and_its_requests_are_unchanged(seen, client, endpoint):
    endpoint.replies = [SEARCH, SEARCH, GOOD]
    loop(client)
    plain = endpoint.requests
    endpoint.reset()
    endpoint.replies = [SEARCH, SEARCH, GOOD]
    drift.instrument(gate="block")
    assert (loop(client), endpoint.requests) == (GOOD, plain)
    assert [(r.decision, r.question, r.answer) for r in seen.reports] == [("pass", QUESTION, GOOD)]
    assert len({span.context.trace_id for span in seen.spans}) == 1


@pytest.mark.parametrize("gate", ["flag", "block"])
def test_what_is_no_answer_of_an_agent_is_no_run(seen, client, endpoint, gate):
    endpoint.replies = [BAD, SEARCH, BAD, 400]
    drift.instrument(gate=gate)
    assert client.chat.completions.create(model="m", messages=[ASKED]).choices[0].message.content == BAD
    stream = client.chat.completions.create(model="m", messages=[ASKED], tools=TOOLS, stream=True)
    assert type(stream) is openai.Stream
    assert list(stream)[-1].choices[0].finish_reason == "tool_calls"
    with own_call():
        client.chat.completions.create(**after_search())
    with pytest.raises(openai.BadRequestError):
        client.chat.completions.create(**after_search())
    assert (seen.reports, seen.spans) == ([], ())


def test_an_answer_given_without_the_tools_on_offer_never_passes(seen, client, endpoint):
    endpoint.replies = [GOOD]
    drift.instrument(gate="block")
    with pytest.raises(drift.Blocked):
        loop(client)


def test_revise_asks_once_more_and_then_blocks(seen, client, endpoint):
    endpoint.replies = [SEARCH, BAD, GOOD, SEARCH, BAD, BAD]
    drift.instrument(gate="revise")
    assert loop(client) == GOOD
    again = endpoint.requests[2]
    assert (again.get("tool_choice"), again["messages"][-2]["content"]) == (None, BAD)
    assert "was not accepted" in again["messages"][-1]["content"]
    with pytest.raises(drift.Blocked):
        loop(client)
    assert (seen.decisions, len(endpoint.requests)) == (["pass", "block"], 6)


async def test_concurrent_conversations_keep_their_own_evidence(seen, async_client, endpoint):
    endpoint.reply_to = lambda _: GOOD
    drift.instrument()
    await asyncio.gather(*(async_client.chat.completions.create(**after_search(p)) for p in [PAGE, NOTHING] * 5))
    assert sorted(seen.decisions) == ["block"] * 5 + ["pass"] * 5


def test_another_conversations_answer_is_no_proof(seen, client, endpoint):
    report = "The Orlen Lighthouse opened in 1902, on the northern cape."
    endpoint.replies = [report, BAD, BAD]
    drift.instrument()
    client.chat.completions.create(**after_search(NOTHING))
    client.chat.completions.create(**after_search(report, "look_into"))
    client.chat.completions.create(**after_search(BAD, "research_agent"))
    assert seen.decisions == ["block", "flag", "unchecked"]


def test_a_result_that_was_once_given_as_the_answer_is_still_evidence(seen, client, endpoint):
    endpoint.replies = [PAGE, PAGE]
    drift.instrument()
    for _ in range(2):
        request = after_search()
        client.chat.completions.create(**{**request, "messages": iter(request["messages"])})
    assert (seen.decisions, len(endpoint.requests[0]["messages"])) == (["pass", "pass"], 3)


def test_a_stream_read_inside_another_run_stays_out_of_it(seen, client, endpoint):
    endpoint.replies = [GOOD]
    drift.instrument()
    stream = client.chat.completions.create(**after_search(), stream=True)
    drift.agent(lambda question: words(stream) and "I could not find it.")("What is the tide?")
    assert [[step.kind for step in run.steps] for run in seen.runs] == [
        ["user", "llm", "tool", "answer"],
        ["user", "answer"],
    ]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("link", ["previous_response_id", "conversation", "input"])
def test_responses_are_joined_however_they_are_linked(seen, client, endpoint, link, stream):
    def create(**request):
        result = client.responses.create(model="m", tools=[{"type": "function", **FUNCTION}], stream=stream, **request)
        return list(result)[-1].response if stream else result

    endpoint.replies = [SEARCH, GOOD]
    drift.instrument()
    thread = {"extra_body": {"conversation": f"conversation-{stream}"}} if link == "conversation" else {}
    first = create(input=QUESTION, **thread)
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": PAGE}
    if link == "input":
        second = create(input=[ASKED, *first.output, result])
    else:
        second = create(input=[result], **(thread or {"previous_response_id": first.id}))
    assert (second.output_text, seen.decisions, seen.reports[0].question) == (GOOD, ["pass"], QUESTION)
    assert [step.name for step in seen.steps("tool") if not step.gap] == ["search"]


def test_what_only_the_provider_saw_makes_a_claim_unchecked(seen, client, endpoint, monkeypatch):
    hosted = {"type": "web_search_call", "id": "search-1", "status": "completed"}
    endpoint.replies = [[hosted, said(GOOD)], SEARCH, GOOD]
    drift.instrument()
    client.responses.create(model="m", input=QUESTION, tools=[{"type": "web_search_preview"}])
    monkeypatch.setattr(exchange, "MOST_REMEMBERED", 10)
    forgotten = client.responses.create(model="m", input=QUESTION, tools=[{"type": "function", **FUNCTION}])
    result = {"type": "function_call_output", "call_id": "call-2", "output": NOTHING}
    client.responses.create(model="m", input=[result], previous_response_id=forgotten.id)
    assert seen.decisions == ["unchecked", "unchecked"]


@pytest.mark.parametrize(
    "tool",
    [
        lambda query: PAGE,
        drift.tool(lambda query: PAGE, name="search"),
        lambda query: json.dumps({"found": drift.tool(lambda: f"{PAGE}\n", name="fetch")()}),
    ],
    ids=["plain", "decorated", "renamed and wrapped"],
)
def test_inside_an_agent_each_call_is_one_step(seen, client, endpoint, monkeypatch, tool):
    endpoint.replies = [SEARCH, ("search", {"query": "keeper"}), GOOD]
    drift.instrument()
    monkeypatch.setattr(client.chat.completions, "create", drift.llm(client.chat.completions.create))
    drift.agent(lambda question: loop(client, tool))(QUESTION)
    assert (len(seen.steps("llm")), len(seen.steps("tool")), seen.decisions) == (3, 2, ["pass"])
    assert sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in seen.spans) == 33


@pytest.mark.parametrize(("passed_on", "opinions"), [(str, []), (str.upper, [True])])
def test_a_sub_agents_report_in_a_tool_message_is_no_proof(seen, client, endpoint, passed_on, opinions):
    endpoint.replies = [SEARCH, GOOD]
    drift.instrument()
    helper = drift.agent(lambda task: GOOD, name="helper")
    drift.agent(lambda question: loop(client, lambda query: passed_on(helper(query))))(QUESTION)
    assert [step.opinion for step in seen.steps("tool")] == opinions
    assert seen.decisions != ["pass"]


def test_a_stream_that_is_closed_early_ends_its_one_span(seen, client, endpoint):
    endpoint.replies = [GOOD]
    drift.instrument()

    @drift.agent
    def main(question):
        before = trace.get_current_span()
        with client.chat.completions.create(**after_search(), stream=True) as stream:
            next(stream)
            assert trace.get_current_span() is before
        assert [span.name for span in seen.spans if span.name.startswith("chat")] == ["chat scripted"]
        return GOOD

    main(QUESTION)
    assert len(seen.steps("llm")) == 1


FAULTS = [
    (exchange.messages, "readable"),
    (exchange.Exchange, "steps"),
    (exchange.Exchange, "take"),
    (histories, "add"),
]


@pytest.mark.parametrize("in_agent", [False, True])
@pytest.mark.parametrize("way", ["create", "stream"])
@pytest.mark.parametrize(
    ("owner", "name"), [*FAULTS, (wire, "http_response")], ids=lambda v: v if type(v) is str else ""
)
def test_a_fault_of_ours_never_reaches_the_program(seen, client, endpoint, monkeypatch, owner, name, way, in_agent):
    def ask(question):
        return WAYS[way](client, after_search())

    endpoint.replies, ask = [GOOD, GOOD], drift.agent(ask) if in_agent else ask
    drift.instrument()
    monkeypatch.setattr(owner, name, breaks)
    assert ask(QUESTION) == GOOD
    drift.instrument(gate="block")
    with pytest.raises(drift.Blocked):
        ask(QUESTION)
    assert (seen.decisions, len(endpoint.requests)) == (["unchecked", "unchecked"], 2)


SEARCHED = [
    ASKED,
    {"type": "function_call", "call_id": "1", "name": "search", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "1", "output": PAGE},
]
OFFERED = {"model": "m", "input": SEARCHED, "tools": [{"type": "function", **FUNCTION}]}
HOSTED = {
    "shell": [
        {"type": "shell_call", "id": "a", "call_id": "2", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "id": "b", "call_id": "2", "output": [{"stdout": "notes.txt"}]},
    ],
    "tool search": [
        {"type": "tool_search_call", "id": "a", "call_id": None, "execution": "server", "arguments": {}},
        {"type": "tool_search_output", "id": "b", "call_id": None, "execution": "server", "tools": []},
    ],
    "stored prompt": [{"type": "file_search_call", "id": "a", "queries": ["Orlen"], "results": [{"text": PAGE}]}],
    "beta": [],
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("way", HOSTED)
def test_each_way_to_a_response_is_gated(seen, client, endpoint, way, stream):
    if way == "beta" and not hasattr(client.beta, "responses"):
        pytest.skip("this openai has no beta.responses")
    create = (client.beta if way == "beta" else client).responses.create
    stored = {"model": "m", "input": QUESTION, "extra_body": {"prompt": {"id": "stored"}}}
    request = {**(stored if way == "stored prompt" else OFFERED), "stream": stream}
    endpoint.replies = [[said("Let me check."), *HOSTED[way], said(a)][way == "beta" :] for a in (GOOD, BAD)]
    drift.instrument(gate="block")
    create(**request)
    with pytest.raises(drift.Blocked):
        create(**request)
    assert [(r.decision, r.answer.splitlines()[-1]) for r in seen.reports] == [("pass", GOOD), ("block", BAD)]
    assert [step for step in seen.steps("tool") if step.gap] == []


def test_typed_output_through_a_tool_is_the_answer(seen, client, endpoint):
    endpoint.replies = [("final_result", {"answer": BAD})]
    drift.instrument(gate="block")
    with pytest.raises(drift.Blocked):
        client.chat.completions.create(**after_search())
    assert seen.reports[0].answer == BAD


@pytest.mark.parametrize("way", ["WebSocket", "background"])
def test_what_cannot_be_seen_is_warned_of_or_refused(seen, client, endpoint, caplog, way):
    def ask(question=QUESTION):
        if way == "background":
            client.responses.create(**OFFERED, extra_body={"background": True})
        else:
            client.responses.connect()  # It connects only when it is entered.
        return "Its lamp burned 310 litres of oil a year."

    if way == "WebSocket" and not hasattr(client.responses, "connect"):
        pytest.skip("this openai has no WebSocket mode")
    endpoint.reply_to = lambda _: []
    drift.instrument()
    ask()
    assert way in caplog.text
    drift.instrument(gate="block")
    with pytest.raises(RuntimeError, match=f"cannot gate .*{way}"):
        ask()
    with pytest.raises(drift.Blocked, match=f"unchecked.*{way}"):
        drift.agent(ask)(QUESTION)


RETURNED = {
    "as JSON": lambda calls, asked: calls.create(**asked).model_dump_json(),
    "as bytes": lambda calls, asked: calls.create(**asked).model_dump_json().encode(),
    "as a list of chunks": lambda calls, asked: list(calls.create(**asked, stream=True)),
    "raw": lambda calls, asked: calls.with_raw_response.create(**asked),
    "as the last of two": lambda calls, asked: [calls.create(**asked), calls.create(**asked)],
}


@pytest.mark.parametrize("form", RETURNED)
@pytest.mark.parametrize(("answer", "decision"), [(GOOD, "pass"), (BAD, "block")])
def test_a_reply_is_read_as_its_words_in_whatever_form_it_is_returned(seen, client, endpoint, form, answer, decision):
    @drift.agent
    def main(question):
        drift.tool(lambda query: PAGE, name="search")(question)
        asked = {"model": "m", "messages": [{"role": "user", "content": question}]}
        return RETURNED[form](client.chat.completions, asked)

    endpoint.replies = [GOOD, answer] if form == "as the last of two" else [answer]
    main(QUESTION)
    assert seen.decisions == [decision]
