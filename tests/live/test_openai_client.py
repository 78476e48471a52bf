"""`llm` on the real openai client, against an endpoint on loopback."""

import json

import openai
import pytest
import wrapt

import drift_otel as drift
from tests import loopback
from tests.live.support import QUESTION, RIGHT, search

ASKED = {"model": "small", "messages": [{"role": "user", "content": QUESTION}]}
ABOUT = {"id": "r1", "model": "small-1", "created": 1}
USAGE = {"prompt_tokens": 11, "completion_tokens": 5, "total_tokens": 16}
PARTS = [RIGHT[:20], RIGHT[20:]]


def body_for(path, streamed):
    if path.endswith("responses"):
        said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": RIGHT}]}
        whole = {**ABOUT, "object": "response", "output": [said], "usage": {"input_tokens": 11, "output_tokens": 5}}
        events = [{"type": "response.output_text.delta", "delta": part} for part in PARTS]
        events.append({"type": "response.completed", "response": whole})
    else:
        choice = {"index": 0, "message": {"role": "assistant", "content": RIGHT}, "finish_reason": "stop"}
        whole = {**ABOUT, "object": "chat.completion", "choices": [choice], "usage": USAGE}
        chunk = {**ABOUT, "object": "chat.completion.chunk"}
        events = [{**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", "content": p}}]} for p in PARTS]
        events.append({**chunk, "choices": [], "usage": USAGE})
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events) if streamed else json.dumps(whole)


class Endpoint(loopback.QuietHandler):
    def do_POST(self):
        streamed = json.loads(self.body()).get("stream")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        self.wfile.write(body_for(self.path, streamed).encode())


@pytest.fixture(scope="module")
def address():
    with loopback.Server(Endpoint) as server:
        yield server.address


@pytest.fixture(scope="module")
def client(address):
    with openai.OpenAI(
        base_url=address, api_key="none", http_client=openai.DefaultHttpxClient(trust_env=False)
    ) as made:
        yield made


def whole(client):
    assert drift.llm(client.chat.completions.create)(**ASKED).choices[0].message.content == RIGHT


def streamed(client):
    stream = drift.llm(client.chat.completions.create)(**ASKED, stream=True)
    assert isinstance(stream, openai.Stream) and stream.response.status_code == 200
    assert len(list(stream)) == 3


def streamed_in_with(client):
    with drift.llm(client.chat.completions.create)(**ASKED, stream=True) as stream:
        assert len(list(stream)) == 3
    assert stream.response.is_closed


def yielded(client):
    @drift.llm
    def ask(model, messages):
        yield from client.chat.completions.create(model=model, messages=messages, stream=True)

    assert len(list(ask(**ASKED))) == 3


def raw(client):
    response = drift.llm(client.chat.completions.with_raw_response.create)(**ASKED)
    assert response.status_code == 200 and response.parse().choices[0].message.content == RIGHT


def raw_streamed(client):
    response = drift.llm(client.chat.completions.with_raw_response.create)(**ASKED, stream=True)
    assert response.headers["content-type"] == "text/event-stream" and len(list(response.parse())) == 3


def streaming_response(client):
    with drift.llm(client.chat.completions.with_streaming_response.create)(**ASKED) as response:
        assert response.parse().choices[0].message.content == RIGHT


def helper(client):
    completions = (
        client.chat.completions if hasattr(client.chat.completions, "stream") else client.beta.chat.completions
    )
    with drift.llm(completions.stream)(**ASKED) as stream:
        assert "".join(event.delta for event in stream if event.type == "content.delta") == RIGHT


def responses(client):
    assert drift.llm(client.responses.create)(model="small", input=QUESTION).output_text == RIGHT


def responses_streamed(client):
    assert len(list(drift.llm(client.responses.create)(model="small", input=QUESTION, stream=True))) == 3


def assert_one_call(seen):
    [span] = seen.spans("llm")
    assert [step.output for step in seen.steps("llm")] == [RIGHT]
    assert (span.name, span.attributes["gen_ai.response.model"]) == ("chat small", "small-1")
    assert (span.attributes["gen_ai.usage.input_tokens"], span.attributes["gen_ai.usage.output_tokens"]) == (11, 5)


@pytest.mark.parametrize(
    "use",
    [
        whole,
        streamed,
        streamed_in_with,
        yielded,
        raw,
        raw_streamed,
        streaming_response,
        helper,
        responses,
        responses_streamed,
    ],
)
def test_the_clients_api_is_intact_and_one_span_ends(seen, client, use):
    drift.agent(lambda question: use(client))(QUESTION)
    assert_one_call(seen)


@pytest.mark.parametrize("way", ["whole", "streamed", "raw"])
async def test_so_is_the_async_clients(seen, address, way):
    direct = openai.DefaultAsyncHttpxClient(trust_env=False)

    @drift.agent
    async def main(question):
        async with openai.AsyncOpenAI(base_url=address, api_key="none", http_client=direct) as client:
            completions = client.chat.completions
            if way == "whole":
                return await drift.llm(completions.create)(**ASKED)
            if way == "raw":
                return (await drift.llm(completions.with_raw_response.create)(**ASKED)).parse()
            async with await drift.llm(completions.create)(**ASKED, stream=True) as stream:
                return len([chunk async for chunk in stream])

    await main(QUESTION)
    assert_one_call(seen)


@pytest.mark.parametrize("closes", [True, False])
def test_a_stream_that_is_closed_early_or_dropped_ends_its_span(seen, client, closes):
    stream = drift.llm(client.chat.completions.create)(**ASKED, stream=True)
    next(stream)
    assert not seen.spans("llm")
    if closes:
        stream.close()
        assert stream.response.is_closed
    else:
        del stream
    assert len(seen.spans("llm")) == 1


def test_an_agent_may_hand_its_models_stream_on_as_the_answer(seen, client):
    @drift.agent(gate="block")
    def main(question):
        search(question)
        return drift.llm(client.chat.completions.create)(**ASKED, stream=True)

    with main(QUESTION) as stream:
        first = next(stream)
        assert seen.decision == "pass" and stream.response.status_code == 200
        assert "".join(chunk.choices[0].delta.content for chunk in [first, *stream] if chunk.choices) == RIGHT
    main(QUESTION)
    assert seen.decision == "unchecked"


def test_tokens_are_left_to_another_instrumentor_of_the_client(seen, client, monkeypatch):
    traced = wrapt.FunctionWrapper(openai.OpenAI.request, lambda call, _, args, kwargs: call(*args, **kwargs))
    monkeypatch.setattr(openai.OpenAI, "request", traced)
    drift.agent(lambda question: whole(client))(QUESTION)
    [span] = seen.spans("llm")
    assert len(seen.steps("llm")) == 1 and "gen_ai.usage.input_tokens" not in span.attributes
