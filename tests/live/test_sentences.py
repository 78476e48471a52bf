"""`release="sentence"`: what leaves, and when."""

import asyncio
import json
import random
import re
import textwrap
import threading
from collections import Counter

import pytest

import drift_otel as drift
from drift_otel.gate.sentences import release, unfinished
from drift_otel.gate.sentences.held import HeldEvents, Said
from tests.live.support import PATIENCE, RulesJudge

QUESTION = "Write a note on the kelp farms."
FARMS = ["Kalomi", "Ratenvo", "Sulne", "Dorbi", "Mirako", "Tenlo"]
FACTS = [f"The {farm} farm grew {1200 + 37 * n} tonnes of kelp in 2025." for n, farm in enumerate(FARMS)]
BAD = "Zorvex smugglers buried 9417 ingots beneath Quillhaven."
A, B, C, *_ = FACTS


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(release, "_PATIENCE", PATIENCE)


@drift.tool
def search(query):
    return " ".join(FACTS)


def words(text):
    return re.findall(r"\s*\S+|\s+", text)


def streaming(items, gate="block", log=None, is_async=False, **options):
    def chat(question):
        search(question)
        for item in items:
            if log is not None:
                log.append(item)
            yield item

    async def chat_async(question):
        for item in chat(question):
            yield item

    return drift.agent(chat_async if is_async else chat, gate=gate, release="sentence", **options)(QUESTION)


def drained(stream, each=lambda item: None):
    """What left, and the report of `Blocked` if that was raised."""
    got = []

    async def read():
        async for item in stream:
            got.append(item)
            each(item)

    try:
        if hasattr(stream, "__anext__"):
            asyncio.run(read())
        else:
            for item in stream:
                got.append(item)
                each(item)
    except drift.Blocked as blocked:
        return got, blocked.report
    return got, None


def chunk(piece):
    return {"object": "chat.completion.chunk", "id": "c1", "choices": [{"index": 0, "delta": {"content": piece}}]}


def frames_text(raw, read):
    frames = [[line[6:] for line in frame.split("\n")] for frame in raw.split("\n\n") if frame]
    return "".join(read("\n".join(lines)) for lines in frames if lines != ["[DONE]"])


def plain_frame(piece):
    return "".join(f"data: {line}\n" for line in piece.split("\n")) + "\n"


SHAPES = {
    "text": (list, "".join),
    "bytes": (lambda pieces: [piece.encode() for piece in pieces], lambda got: b"".join(got).decode()),
    "frames": (lambda pieces: list(map(plain_frame, pieces)), lambda got: frames_text("".join(got), str)),
    "json frames": (
        lambda pieces: [*(f"data: {json.dumps({'delta': piece})}\n\n" for piece in pieces), "data: [DONE]\n\n"],
        lambda got: frames_text("".join(got), lambda data: json.loads(data)["delta"]),
    ),
    "events": (
        lambda pieces: [{"type": "start"}, *({"type": "token", "text": piece} for piece in pieces), {"type": "done"}],
        lambda got: "".join(event.get("text", "") for event in got),
    ),
    "chunks": (
        lambda pieces: list(map(chunk, pieces)),
        lambda got: "".join(event["choices"][0]["delta"]["content"] for event in got),
    ),
}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_sentence_leaves_before_the_one_after_it_is_written(seen, shape, is_async):
    (wrap, read), text, log, written = SHAPES[shape], f"{A} {B} {C}", [], []
    items = wrap(words(text))
    got, blocked = drained(streaming(items, log=log, is_async=is_async), lambda _: written.append(len(log)))
    assert (read(got), blocked) == (text, None)
    assert written[0] <= len(words(A)) + 2
    assert shape in ("text", "bytes") or got == items
    assert [(report.decision, report.answer) for report in seen.reports] == [("pass", text)]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_block_stops_the_agent_at_the_first_bad_sentence(seen, shape, is_async):
    (wrap, read), log = SHAPES[shape], []
    items = wrap(words(f"{A} {BAD} {B} {C}"))
    got, blocked = drained(streaming(items, log=log, is_async=is_async))
    assert read(got) == A
    assert len(log) < len(items) - len(words(C))
    assert seen.reports == [blocked]
    assert (blocked.decision, blocked.answer) == ("block", f"{A} {BAD}")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("text", [f"{A} {BAD} It was a scandal. {B} {C}", f"{A} {B} {C} {BAD}"])
def test_edit_drops_a_bad_sentence_and_what_leans_on_it(seen, shape, text):
    wrap, read = SHAPES[shape]
    got, blocked = drained(streaming(wrap(words(text)), "edit"))
    assert (read(got), blocked) == (f"{A} {B} {C}", None)
    (report,) = seen.reports
    assert report.answer == text
    assert text[report.cut[0].start : report.cut[0].end] == BAD


def test_list_items_and_rows_leave_one_by_one(seen):
    rows = [f"| {farm} farm | {1200 + 37 * n} tonnes |\n" for n, farm in enumerate(FARMS)]
    table = f"| Farm | Kelp grown in 2025 |\n|---|---|\n{rows[0]}| Zorvex farm | 9417 tonnes |\n{rows[1]}{rows[2]}"
    got, _ = drained(streaming(list(f"- {A}\n- {BAD}\n- {B}\n\n{table}"), "edit"))
    assert "".join(got) == f"- {A}\n- {B}\n\n| Farm | Kelp grown in 2025 |\n|---|---|\n{''.join(rows[:3])}"
    assert len(got) >= 5


def test_a_heading_goes_with_all_that_stood_under_it(seen):
    got, _ = drained(streaming(words(f"{A}\n\n## Scandals\n\n{BAD}\n\n## Harvests\n\n{B} {C}"), "edit"))
    assert "".join(got) == f"{A}\n\n## Harvests\n\n{B} {C}"


def test_an_answer_with_nothing_left_is_withheld_and_on_block_ends_the_stream(seen):
    assert drained(streaming(words(f"{BAD} It was a scandal."), "edit"))[0] == []
    assert drained(streaming(words(f"{A} {BAD}"), on_block=lambda _: " [withheld]"))[0] == [A, " [withheld]"]


@pytest.mark.parametrize("seed", range(60))
def test_no_word_of_a_failed_sentence_leaves_however_the_text_is_cut(seen, seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(release, "_PATIENCE", chance.choice([0, PATIENCE, PATIENCE]))
    sentences = chance.sample(FACTS, chance.randint(1, 4))
    sentences.insert(chance.randint(0, len(sentences)), BAD)
    opening, between = chance.choice([("", " "), ("", "\n\n"), ("- ", "\n- "), ("# Kelp\n\n", "  "), ("> ", "\n> ")])
    text = opening + between.join(sentences) + chance.choice(["", "\n"])
    cuts = sorted(chance.sample(range(1, len(text)), chance.choice([2, 5, 30, len(text) - 1])))
    shape, gate = chance.choice(list(SHAPES)), chance.choice(["block", "edit"])
    wrap, read = SHAPES[shape]
    items = wrap([text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)])
    if "frames" in shape and chance.random() < 0.5:  # As a proxy reads them, without regard for the frames.
        items = re.findall(r"(?s).{1,23}", "".join(items))

    got, blocked = drained(streaming(items, gate, is_async=chance.random() < 0.5))
    before = text[: text.index(BAD)]
    expected = before if gate == "block" else text.replace(BAD, "")
    if blocked and before == opening:  # The rest may lean on the opening sentence.
        assert re.findall(r"\w+", read(got)) in ([], re.findall(r"\w+", opening))
    else:
        assert re.findall(r"\w+", read(got)) == re.findall(r"\w+", expected)
        assert (blocked is not None) == (gate == "block")
    assert len(seen.reports) == 1


@pytest.mark.parametrize("seed", range(8))
def test_a_finished_sentence_stays_one_whatever_follows(seed):
    chance = random.Random(seed)
    bits = ["Dr. Lind paid 3.5 million.", "See No. 4 for it.", "It rose to 40 vs. 30", "and then fell.", "1. Dry it."]
    bits += ["| a | b. C |\n|---|---|\n| 1 | 2 |\n", "## Kelp\n", "The farm, which lies north of the harbour, grew"]
    text = "".join(chance.choice(bits) + chance.choice([" ", "\n", "\n\n"]) for _ in range(5))
    whole = unfinished.finished(f"{text}\n\nThe end.\n\n")
    for length in range(len(text)):
        ends = unfinished.finished(text[:length])
        assert ends == whole[: len(ends)], text[:length]


@pytest.mark.parametrize("gate", ["block", "edit"])
def test_a_sound_sentence_that_rests_on_a_failed_handoff_does_not_leave(seen, gate):
    @drift.tool
    def python(code):
        return "Twice its height is 116 metres. Thrice its height is 174 metres."

    @drift.agent
    def finder(task):
        drift.evidence("The Corran Mast is 52 metres tall.")
        return "The Corran Mast is 58 metres tall."

    @drift.agent(gate=gate, release="sentence")
    def chat(question):
        finder("How tall is the Corran Mast?")
        python("print(58 * 2, 58 * 3)")
        yield from words("Twice its height is 116 metres. Thrice its height is 174 metres. That is all.")

    got, blocked = drained(chat("What are twice and thrice the height of the Corran Mast?"))
    assert (got, blocked.decision) == ([], "block")


def test_no_sentence_is_graded_twice_and_the_report_is_that_of_a_held_stream(seen):
    graded = Counter()

    class Counting(RulesJudge):
        def grade(self, case, entries):
            graded.update(entry.text for entry in entries)
            return super().grade(case, entries)

    drift.configure(Counting())
    text = f"Here is the note. {A} {BAD} {B} I hope that helps. {C}"
    drained(streaming(words(text), "edit"))
    assert len(graded) == 6 and set(graded.values()) == {1}

    @drift.agent(gate="edit")
    def chat(question):
        search(question)
        yield text

    list(chat(QUESTION))
    early, whole = ([(c.id, c.text, c.support, len(c.places)) for c in report.claims] for report in seen.reports)
    assert early == whole
    assert seen.reports[0].cut == seen.reports[1].cut


def test_sentences_that_arrive_during_an_audit_are_judged_together(seen, monkeypatch):
    monkeypatch.setattr(release, "_PATIENCE", 0)
    batches, written = [], threading.Event()

    class Slow(RulesJudge):
        def grade(self, case, entries):
            batches.append(len(entries))
            assert written.wait(PATIENCE)
            return super().grade(case, entries)

    def items():
        yield from words(" ".join(FACTS))
        written.set()

    drift.configure(Slow())
    assert "".join(streaming(items())) == " ".join(FACTS)
    assert batches == [1, 5]


def test_a_judge_that_fails_lets_nothing_go(seen):
    class Broken(RulesJudge):
        def grade(self, case, entries):
            raise drift.JudgeError("it is down")

    drift.configure(Broken())
    got, blocked = drained(streaming(words(f"{A} {B} {C}")))
    assert (got, blocked.decision) == ([], "unchecked")
    assert "".join(streaming(words(f"{A} {B} {C}"), allow_unchecked=True)) == f"{A} {B} {C}"


def test_a_tool_may_be_called_between_sentences(seen):
    @drift.agent(gate="block", release="sentence")
    def chat(question):
        yield from words("Let me look that up. One moment please. ")
        search(question)
        yield from words(f"{A} {B}")

    assert "".join(chat(QUESTION)) == f"Let me look that up. One moment please. {A} {B}"


def test_a_sub_agent_streams_by_sentence_too(seen):
    @drift.agent
    def main(question):
        yield from streaming(words(f"{A} {BAD} {B} {C}"), "edit")

    assert list(main(QUESTION)) == [A, f" {B}", f" {C}"]
    assert (seen.decision, len(seen.reports[0].checkpoints)) == ("pass", 1)


@pytest.mark.parametrize(
    "items",
    [
        words(json.dumps({"answer": f"{A} {B} {BAD}"})),
        [" ".join(words(f"{A} {B} {BAD}")[:n]) for n in range(1, 32)],
        [{"type": "token", "text": "".join(words(f"{A} {B} {BAD}")[:n])} for n in range(1, 32)],
        [{"farm": "Kalomi", "note": BAD}, {"farm": "Sulne", "note": A}],
        [
            {"type": "status", "text": "The Kalomi farm grew 9417 tonnes of kelp in 2025."},
            *SHAPES["events"][0](words(f"{A} {B}")),
        ],
    ],
    ids=["typed", "cumulative", "cumulative events", "records", "bad aside"],
)
def test_a_stream_that_is_not_pieces_of_one_text_is_held_whole(seen, items):
    got, blocked = drained(streaming(items))
    assert (got, blocked.decision) == ([], "block")


def test_a_status_event_leaves_with_the_first_sentence(seen):
    log, written = [], []
    items = [{"type": "status", "text": "Searching the archive"}, *SHAPES["events"][0](words(f"{A} {B} {C}"))]
    assert drained(streaming(items, log=log), lambda _: written.append(len(log))) == (items, None)
    assert written[0] < len(items) / 2


def test_a_last_event_that_repeats_the_text_is_edited_too(seen):
    text = f"{A} {BAD} {B}"
    items = [*({"type": "token", "text": piece} for piece in words(text)), {"type": "done", "answer": text}]
    got, blocked = drained(streaming(items, "edit"))
    assert (got[-1], blocked) == ({"type": "done", "answer": f"{A} {B}"}, None)
    items[-1] = {"type": "done", "preview": text[:-9]}
    got, blocked = drained(streaming(items, "edit"))
    assert blocked and "Zorvex" not in str(got)


def test_a_caller_that_leaves_closes_the_agent(seen):
    closed = []

    @drift.agent(gate="block", release="sentence")
    def chat(question):
        search(question)
        try:
            yield from words(f"{A} {B} {C}")
        finally:
            closed.append(True)

    stream = chat(QUESTION)
    assert next(stream) == A
    stream.close()
    assert (closed, seen.decision) == ([True], "unchecked")


def test_switching_off_lets_the_rest_pass(seen):
    got, blocked = drained(streaming(words(f"{A} {BAD} {B}")), lambda _: drift.configure(mode="off"))
    assert ("".join(got), blocked) == (f"{A} {BAD} {B}", None)


@pytest.mark.parametrize("options", [{"gate": "revise"}, {"answer": "".join}, {"append_findings": True}])
def test_options_that_need_the_whole_answer_are_refused(options):
    with pytest.raises(ValueError, match='release="sentence"'):
        drift.agent(**{"gate": "block", **options}, release="sentence")
    with pytest.raises(ValueError, match="release must be"):
        drift.agent(release="word")


@pytest.mark.parametrize("gate", ["block", "edit"])
@pytest.mark.parametrize("margin", ["", "> "])
@pytest.mark.parametrize(
    "failed",
    [
        "The Sulne farm grew 1274 tonnes of kelp in 2025 and sold 9417 tonnes to Dr. Zorvex of The Quillhaven Company.",
        "In 2025 the Sulne farm grew approx. 9417 tonnes of kelp.",
    ],
)
def test_no_word_of_a_failed_sentence_leaves_wherever_it_is_wrapped(seen, gate, margin, failed):
    for space in re.finditer(" ", failed):
        wrapped = f"{failed[: space.start()]}\n{margin}{failed[space.end() :]}"
        got, _ = drained(streaming(words(f"{A}\n\n{margin}{wrapped}\n\n{B}"), gate))
        assert "".join(got).split() == (A if gate == "block" else f"{A} {B}").split(), wrapped


@pytest.mark.parametrize("gate", ["block", "edit"])
@pytest.mark.parametrize("margin", ["", "> "])
@pytest.mark.parametrize(
    "rest", ["- and sold 9417 tonnes.", "+ 9417 tonnes of dulse.", "- $9417 in all.", "- **and** sold 9417 tonnes."]
)
def test_nor_if_its_second_line_looks_like_a_list_item(seen, gate, margin, rest):
    got, _ = drained(streaming(words(f"{A}\n\n{margin}{C.rstrip('.')}\n{margin}{rest}\n"), gate))
    assert "".join(got).strip() == A


def test_a_long_title_keeps_its_sound_items(seen):
    title = "Tonnes of kelp that each of the farms grew in 2025"
    got, blocked = drained(streaming(words(f"{title}\n- {BAD}\n- {A}\n- {B}\n"), "edit"))
    assert ("".join(got).split(), blocked) == (f"{title} - {A} - {B}".split(), None)


@pytest.mark.parametrize("gate", ["block", "edit"])
def test_no_word_leaves_of_a_sentence_that_fails_after_many(seen, gate):
    long = ", and ".join(fact.rstrip(".") for fact in FACTS * 3)
    got, _ = drained(streaming(words(f"{A}\n\n{long}, and {BAD}"), gate))
    assert "".join(got).strip() == A


def test_a_sound_text_leaves_whole_at_any_width(seen):
    for width in range(16, 80, 9):
        text = textwrap.fill(" ".join(FACTS[:3]), width)
        got, blocked = drained(streaming(words(text)))
        assert ("".join(got), blocked) == (text, None)


FENCES = [
    "```sh\nls\n```",
    "~~~sh\nls\npwd\n~~~",
    "````md\n```sh\nls\n```\n````",
    "- ```sh\n  ls\n  ```",
    "- Try:\n\n  ```sh\n  ls\n  ```",
    "> ```sh\n> ls\n> ```",
    f"```\n{B}\n{C}\n```",
    "$$\nx = y\n$$",
    "\\[\nx = y\n\\]",
]


@pytest.mark.parametrize("split", [list, words, lambda text: [text]])
@pytest.mark.parametrize("shape", ["text", "events"])
@pytest.mark.parametrize("gate", ["block", "edit"])
@pytest.mark.parametrize("fence", FENCES)
def test_a_fence_before_a_failed_sentence_leaves_closed(seen, fence, gate, shape, split):
    wrap, read = SHAPES[shape]
    got, _ = drained(streaming(wrap(split(f"{A}\n\n{fence}\n\n{BAD}")), gate))
    assert read(got).rstrip() == f"{A}\n\n{fence}"
    assert gate == "edit" or read(got).endswith("\n")  # Or the message of `on_block` would join the closing mark.


@pytest.mark.parametrize("split", [list, words, lambda text: [text]])
@pytest.mark.parametrize("marks", ["```", "~~~", "$$"])
def test_nothing_leaves_of_a_fence_that_holds_a_failed_sentence(seen, marks, split):
    got, blocked = drained(streaming(split(f"{A}\n\n{marks}\n{B}\n{BAD}\n{marks}\n\n{C}")))
    assert blocked and "".join(got) == A


@pytest.mark.parametrize("marks", ["```", "$$"])
def test_edit_cuts_all_of_a_fence_or_a_formula(seen, marks):
    got, _ = drained(streaming(words(f"{A}\n\n{marks}\n{B}\n{BAD}\n{marks}\n\n{C}"), "edit"))
    assert "".join(got) == f"{A}\n\n{C}"


def test_events_that_cannot_be_split_leave_no_fence_open():
    held = HeldEvents(Said)
    for piece in (f"{A}\n\n", "```sh\n", "ls\n", f"```\n\n{BAD}"):
        held.add(piece)
    assert held.release(held.text.index(BAD) - 1, []) == [f"{A}\n\n"]


@pytest.mark.parametrize("split", [list, words, lambda text: [text]])
@pytest.mark.parametrize("gate", ["block", "edit"])
@pytest.mark.parametrize(
    "pause",
    [
        *("... ", "… ", "...\n", "…\n", "...\n\n", " . . . ", ".... ", "... ~", "...\nsome "),
        *(" approx.\n", " approx.\r\n", " *approx.*\n", " max.\n", " max. ", " ca.\n", " etc.\nand "),
    ],
)
@pytest.mark.parametrize("rest", ["9417 tonnes of kelp in 2025.", "9417 tonnes"])
def test_an_ellipsis_or_an_abbreviation_ends_no_failed_sentence(seen, gate, pause, rest, split):
    got, _ = drained(streaming(split(f"{A} The Sulne farm grew{pause}{rest}"), gate))
    assert "".join(got).strip() == A


@pytest.mark.parametrize("text", [f"{A}.. {BAD}", f"1. {A}..\n2. {BAD}"])
def test_an_ellipsis_before_a_new_sentence_ends_one(seen, text):
    assert "".join(drained(streaming(list(text)))[0]).endswith(f"{A}..")
