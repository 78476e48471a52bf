"""The gate is given all that the caller gets, and a tool's call keeps its types."""

import json
import random
import re
from dataclasses import dataclass, field, make_dataclass
from types import SimpleNamespace

import pydantic
import pytest

import drift_otel as drift
from drift_otel.engine import audit as engine
from tests.integrations.raw_replies import pieces
from tests.live.support import PAGE, QUESTION, RIGHT, WRONG, answering, search

NAMES = ["answer", "details", "final_answer", "messages", "status", "sources", "role", "type", "content", "choices"]


class Shy:
    def __init__(self, **fields):
        vars(self).update(fields)

    def __str__(self):
        return RIGHT


RECORDS = [
    dict,
    SimpleNamespace,
    Shy,
    lambda **fields: make_dataclass("Record", list(fields))(**fields),
    lambda **fields: pydantic.create_model("Record", **dict.fromkeys(fields, (object, None)))(**fields),
]


def holding(text, draw):
    value = text
    for _ in range(draw.randint(1, 3)):
        if draw.random() < 0.3:
            value = draw.choice([list, tuple])(draw.sample([value, RIGHT], 2))
        else:
            name, other = draw.sample(NAMES, 2)
            value = draw.choice(RECORDS)(**{name: value, other: RIGHT})
    return value


def is_released(agent):
    try:
        return agent(QUESTION) is not None
    except drift.Blocked:
        return False


@pytest.mark.parametrize(("text", "expected"), [(WRONG, False), (RIGHT, True)])
def test_a_sentence_counts_in_any_field_of_a_typed_answer(seen, text, expected):
    agents = {seed: answering(holding(text, random.Random(seed)), gate="block") for seed in range(150)}
    assert [seed for seed, agent in agents.items() if is_released(agent) != expected] == []


@dataclass
class Quiet:
    answer: str
    details: str = field(repr=False)


def history(*replies):
    call = {"role": "assistant", "content": "It may be 1066.", "tool_calls": [{"id": "1", "function": {"name": "f"}}]}
    turns = [{"role": "user", "content": QUESTION}, call, {"role": "tool", "tool_call_id": "1", "content": PAGE}]
    return [*turns, *({"role": "assistant", "content": reply} for reply in replies)]


@pytest.mark.parametrize(
    "make",
    [
        lambda text: Quiet(RIGHT, text),
        lambda text: {"role": "assistant", "content": RIGHT, "details": text},
        lambda text: history(text, RIGHT),
        lambda text: {"messages": history(RIGHT), "details": text},
        lambda text: {"messages": history(text), "structured_response": {"answer": RIGHT}},
        lambda text: {"messages": history(text), "question": QUESTION},
        lambda text: [{"role": "user", "note": text}, {"role": "user", "note": RIGHT}],
    ],
)
def test_messages_and_states_hide_no_field(seen, make):
    assert [is_released(answering(make(text), gate="block")) for text in (RIGHT, WRONG)] == [True, False]


def test_a_picker_is_the_hosts_choice(seen):
    assert is_released(answering({"answer": RIGHT, "draft": WRONG}, gate="block", answer=lambda r: r["answer"]))


@dataclass
class Token:
    type: str
    text: str


FRAMINGS = {
    "bytes": str.encode,
    "frames": lambda piece: f"data: {json.dumps({'delta': piece})}\n\n",
    "frames as bytes": lambda piece: f"event: token\ndata: {json.dumps(piece)}\n\n".encode(),
    "frames of chunks": lambda piece: f"data: {json.dumps({'choices': [{'delta': {'content': piece}}]})}\n\n",
    "lines": lambda piece: json.dumps({"type": "token", "content": piece}) + "\n",
    "events": lambda piece: {"type": "content", "content": piece},
    "typed events": lambda piece: Token("token", piece),
    "messages": lambda piece: {"type": "AIMessageChunk", "content": piece},
}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_stream_is_read_as_the_text_that_the_user_sees(seen, framing):
    def streaming(text, seed):
        @drift.agent(gate="block")
        def main(question):
            search(question)
            yield from map(FRAMINGS[framing], pieces(text, random.Random(seed)))

        return lambda question: list(main(question))

    for seed in range(5):
        assert [is_released(streaming(text, seed)) for text in (RIGHT, WRONG)] == [True, False]
        assert [report.answer for report in seen.reports[-2:]] == [RIGHT, WRONG]


@pytest.mark.parametrize("lost", [{"sentences": ()}, {"answer": "Yes."}])
def test_a_report_that_does_not_cover_the_answer_releases_nothing(seen, monkeypatch, lost):
    audit = engine.audit
    monkeypatch.setattr(engine, "audit", lambda *given: audit(*given).model_copy(update=lost))
    with pytest.raises(drift.Blocked, match="not read"):
        answering(RIGHT, gate="block")(QUESTION)
    assert seen.decision == "unchecked"


def test_a_value_sent_into_a_held_stream_is_refused(seen):
    @drift.agent(gate="block")
    def main(question):
        yield search(question)

    items = main(QUESTION)
    next(items)
    with pytest.raises(TypeError, match="takes no send"):
        items.send("more")


def test_a_tool_call_keeps_its_id_arguments_and_effect(seen):
    drift.configure(keep_content=True)
    asked = [("one", {"order": "A-1", "amount": 4.5}), ("two", {"order": "A-2", "amount": 48})]
    calls = [{"id": id, "function": {"name": "refund", "arguments": json.dumps(given)}} for id, given in asked]
    ask = drift.llm(lambda: {"choices": [{"message": {"tool_calls": calls}}]})

    @drift.tool(effect="write")
    def refund(order, amount):
        return "done"

    drift.agent(lambda question: [ask(), refund("A-2", 48), refund("A-1", amount=4.5)])(QUESTION)
    kept = [(step.call_id, step.arguments, step.effect) for step in seen.reports[0].steps if step.kind == "tool"]
    assert kept == [(*asked[1], "write"), (*asked[0], "write")]
    with pytest.raises(ValueError, match="effect must be one of"):
        drift.tool(effect="delete")


def test_a_tool_that_is_named_as_an_agent_hands_off(seen):
    drift.agent(lambda question: drift.tool(lambda task: RIGHT, name="research_agent")(question))(QUESTION)
    assert (seen.decision, [step.input for step in seen.steps("handoff")]) == ("unchecked", [QUESTION])


def test_two_agents_that_only_share_a_functions_name_share_no_session(seen):
    first = drift.agent(lambda question, user: search(question) and RIGHT, session="user")
    second = drift.agent(lambda question, user: RIGHT, session="user")
    first(QUESTION, "ann")
    second(QUESTION, "ann")
    assert [report.decision for report in seen.reports] == ["pass", "unchecked"]


@pytest.mark.parametrize("nothing", [None, "", [], {}])
def test_a_sentence_that_names_an_empty_field_is_read(seen, nothing):
    with pytest.raises(drift.Blocked):
        answering({"answer": RIGHT, WRONG: nothing}, gate="block")(QUESTION)
    answering({"answer": RIGHT, "sources": nothing}, gate="block")(QUESTION)
    assert (seen.reports[-1].decision, seen.reports[-1].answer) == ("pass", RIGHT)


PING = {"type": "ping"}
MIXED = {
    "a ping after each": lambda pieces: [item for piece in pieces for item in (piece, PING)],
    "None after each": lambda pieces: [item for piece in pieces for item in (piece, None)],
    "an event first and last": lambda pieces: [{"type": "status"}, *pieces, {"type": "done"}],
    "with metadata": lambda pieces: [(piece, {"node": "writer"}) for piece in pieces],
    "with timings last": lambda pieces: [*pieces, {"type": "done", "latency_ms": 231}],
    "growing": lambda pieces: [("".join(pieces[: count + 1]), None) for count in range(len(pieces))],
    "a letter at a time": lambda pieces: [("token", letter) for letter in "".join(pieces)],
    "with a flag": lambda pieces: [(piece, piece is pieces[-1]) for piece in pieces],
    "numbered": lambda pieces: list(enumerate(pieces)),
    "beside a second text": lambda pieces: [(first, piece) for first, piece in zip(SOUND, pieces, strict=True)],
    "with a speaker": lambda pieces: [{"t": piece, "node": "writer"} for piece in pieces],
    "as messages": lambda pieces: [({"role": "assistant", "content": p}, {"task": "bd61d304-3a45"}) for p in pieces],
}
SOUND, UNSOUND = (re.findall(r" ?(?:\d|[^\d ]+)", text) for text in (RIGHT, WRONG))


def streamed(items, release="answer"):
    @drift.agent(gate="block", release=release)
    def main(question):
        search(question)
        yield from items

    return main(QUESTION)


@pytest.mark.parametrize("release", ["answer", "sentence"])
@pytest.mark.parametrize("shape", MIXED)
def test_pieces_are_joined_whatever_comes_between_or_with_them(seen, shape, release):
    assert len(list(streamed(MIXED[shape](SOUND), release))) >= 1
    assert RIGHT in seen.reports[-1].answer
    with pytest.raises(drift.Blocked) as raised:
        list(streamed(MIXED[shape](UNSOUND), release))
    assert WRONG in raised.value.report.answer


@pytest.mark.parametrize("other", [{"answer": WRONG}, {"type": "ping", "note": WRONG}, {"type": WRONG}, [WRONG]])
def test_what_comes_between_or_with_the_pieces_is_read_too(seen, other):
    for items in ([*SOUND[:3], other, *SOUND[3:]], [(piece, other) for piece in SOUND]):
        with pytest.raises(drift.Blocked):
            list(streamed(items))


def test_pieces_that_are_returned_as_a_list_are_joined(seen):
    assert answering(SOUND, gate="block")(QUESTION) == SOUND
    with pytest.raises(drift.Blocked):
        answering(UNSOUND, gate="block")(QUESTION)


def test_rows_of_data_are_not_joined(seen):
    list(streamed([("Orrin", "dried"), ("Orrin", "exported")]))
    assert seen.reports[-1].answer.splitlines() == ['["Orrin", "dried"]', '["Orrin", "exported"]']
