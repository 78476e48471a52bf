"""`mode`, `sample` and `options`, through the decorators."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import drift_otel as drift
from drift_otel import config
from drift_otel.runtime import rollout
from tests.live.support import PATIENCE, QUESTION, RIGHT, WRONG, answering, search

PARTLY_WRONG = f"{RIGHT} The Tarn ferry carried 9,100 passengers in 2024."


def streaming(*pieces, **options):
    def main(question):
        search(question)
        yield from pieces

    return drift.agent(main, **options)


def refunding(amount, ran):
    @drift.tool
    def look_up(order):
        return {"order": order, "total": 48.0}

    @drift.tool(effect="write", gate="block")
    def refund(order, amount):
        ran.append(amount)
        return "done"

    @drift.agent
    def main(question):
        look_up("A-7731")
        return refund("A-7731", amount)

    return lambda: main("Please refund order A-7731.")


@pytest.mark.parametrize(
    ("gate", "would_have"), [("flag", None), ("block", "withheld"), ("revise", "sent_back"), ("edit", "edited")]
)
def test_shadow_waits_for_nothing_and_says_what_the_gate_would_have_done(seen, held, gate, would_have):
    drift.configure(mode="shadow")
    assert answering(PARTLY_WRONG, gate=gate)(QUESTION) == PARTLY_WRONG
    assert seen.reports == []
    held.go.set()
    (span,), (report,) = seen.spans("agent"), seen.reports
    assert (report.decision, report.mode, report.would_have, report.attempts) == ("block", "shadow", would_have, 1)
    said = [span.attributes.get(f"drift.{name}") for name in ("mode", "gate", "would_have", "withheld")]
    assert said == ["shadow", gate, would_have, False]
    assert ("would have" in str(report)) == bool(would_have) and "the caller got the rest" not in str(report)


def test_shadow_holds_neither_a_streams_items_nor_its_end(seen, held):
    drift.configure(mode="shadow")
    items = streaming(WRONG, " More.", gate="block")(QUESTION)
    assert next(items) == WRONG and not held.reached.is_set()
    assert list(items) == [" More."] and seen.reports == []


def test_shadow_lets_a_sub_agents_report_through_untouched(seen, held):
    drift.configure(mode="shadow")
    researcher = answering(WRONG, gate="block", append_findings=True, name="researcher")
    assert drift.agent(lambda question: researcher(question))(QUESTION) == WRONG
    held.go.set()
    assert [span.attributes["drift.would_have"] for span in seen.spans("checkpoint")] == ["withheld"]
    assert [(point.would_have, point.outcome) for point in seen.reports[0].checkpoints] == [("withheld", None)]


def test_shadow_runs_a_write_that_would_have_been_refused(seen, held):
    drift.configure(mode="shadow")
    ran = []
    refunding(840.0, ran)()
    assert ran == [840.0]
    held.go.set()
    assert [span.attributes["drift.would_have"] for span in seen.spans("checkpoint")] == ["refused"]
    assert [(point.kind, point.would_have, point.outcome) for point in seen.reports[0].checkpoints] == [
        ("write", "refused", None)
    ]


@pytest.mark.parametrize("mode", ["shadow", "off"])
def test_a_gated_write_outside_any_agent_runs(seen, mode):
    drift.configure(mode=mode)
    assert drift.tool(lambda amount: "done", effect="write", gate="block")(5) == "done"


async def test_off_records_nothing(seen, caplog):
    drift.configure(mode="off")

    @drift.agent(gate="block")
    async def main(question):
        drift.evidence("A note.")
        assert (await drift.acheckpoint(WRONG)).mode == "off"
        return drift.llm(lambda prompt: answering(WRONG, gate="block")(prompt))(question)

    @drift.agent(gate="block")
    async def pieces(question):
        yield search(question) and WRONG

    ran = []
    refunding(840.0, ran)()
    assert await main(QUESTION) == WRONG and ran == [840.0]
    assert list(streaming(WRONG, gate="block")(QUESTION)) == [piece async for piece in pieces(QUESTION)] == [WRONG]
    assert (seen.spans(), seen.reports, caplog.text) == ([], [], "")


@pytest.mark.parametrize("waiting_for", ["an answer", "a write"])
def test_off_lets_go_of_a_caller_that_is_waiting(seen, held, waiting_for):
    work = refunding(840.0, []) if waiting_for == "a write" else lambda: answering(WRONG, gate="block")(QUESTION)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(work)
        assert held.reached.wait(PATIENCE)
        drift.configure(mode="off")
        assert result.result(PATIENCE / 2) in (WRONG, "done")
    held.go.set()
    (span,) = seen.spans("agent")
    assert span.attributes["drift.mode"] == "off" and "drift.decision" not in span.attributes
    assert seen.reports == []


def test_off_releases_what_a_stream_has_held(seen):
    written = []

    @drift.agent(gate="block")
    def main(question):
        yield "One. "
        drift.configure(mode="off")
        for piece in ("Two. ", "Three."):
            written.append(piece)
            yield piece

    items = main(QUESTION)
    assert (next(items), written) == ("One. ", ["Two. "])
    assert list(items) == ["Two. ", "Three."]


@pytest.mark.parametrize("began", ["enforce", "off"])
@pytest.mark.parametrize("style", ["plain", "generator", "coroutine"])
def test_a_run_that_has_missed_evidence_stays_off_and_the_next_is_audited(seen, caplog, began, style):
    ran = []

    def work(question):
        drift.configure(mode="off")
        search(question)
        drift.configure(mode="enforce")
        with ThreadPoolExecutor(1) as pool:
            pool.submit(refunding(840.0, ran)).result()
        return drift.agent(lambda question: RIGHT, gate="block")(question)

    def generator(question):
        yield work(question)

    async def coroutine(question):
        return work(question)

    drift.configure(mode=began)
    function, finish = {"plain": (work, str), "generator": (generator, "".join), "coroutine": (coroutine, asyncio.run)}[
        style
    ]
    assert finish(drift.agent(function, gate="block")(QUESTION)) == RIGHT
    assert (ran, seen.spans("tool"), seen.reports, caplog.text) == ([840.0], [], [], "")
    answering(WRONG)(QUESTION)
    assert seen.decision == "block"


def test_a_stream_that_was_made_while_off_stays_off_and_the_next_is_gated(seen):
    main = streaming(WRONG, gate="block")
    drift.configure(mode="off")
    made = main(QUESTION)
    drift.configure(mode="enforce")
    assert (list(made), seen.reports) == ([WRONG], [])
    with pytest.raises(drift.Blocked):
        list(main(QUESTION))


def test_a_retry_that_is_switched_off_does_not_repeat_its_write(seen):
    paid = []
    pay = drift.tool(lambda amount: paid.append(amount) or "paid", name="pay", effect="write")

    @drift.agent(gate="revise")
    def main(question, feedback=""):
        if feedback:
            drift.configure(mode="off")
        search(question)
        pay(48)
        return WRONG

    assert (main(QUESTION), paid, seen.reports) == (WRONG, [48], [])


def test_the_process_being_off_overrides_options(seen):
    drift.configure(mode="off")
    with drift.options(mode="enforce"):
        assert answering(WRONG, gate="block")(QUESTION) == WRONG


def test_a_share_of_runs_is_audited_and_the_rest_keep_their_spans(seen, monkeypatch):
    draws = iter([0.05, 0.5, 0.95, 0.2])
    monkeypatch.setattr(rollout._chance, "random", lambda: next(draws))
    drift.configure(sample=0.25)
    for _ in range(4):
        drift.agent(lambda question: answering(RIGHT)(question), name="top")(QUESTION)
    runs = [span for span in seen.spans("agent") if span.parent is None]
    assert [span.attributes.get("drift.sampled", True) for span in runs] == [True, False, False, True]
    assert (len(seen.reports), len(seen.spans("tool")), len(seen.spans("checkpoint"))) == (2, 4, 2)


def test_a_run_that_a_gate_can_withhold_is_always_audited(seen):
    drift.configure(sample=0)
    ran = []
    for work in (
        lambda: answering(WRONG, gate="block")(QUESTION),
        lambda: drift.agent(lambda question: answering(WRONG, gate="block")(question))(QUESTION),
        refunding(840.0, ran),
    ):
        with pytest.raises(drift.Blocked):
            work()
    refunding(48.0, ran)()  # It passes by the evidence from before the run was known to have a gate.
    assert (ran, len(seen.reports)) == ([48.0], 4)


def test_in_shadow_a_gated_run_is_sampled_too(seen):
    drift.configure(mode="shadow", sample=0)
    answering(WRONG, gate="block")(QUESTION)
    refunding(840.0, [])()
    assert len(seen.spans("agent")) == 2 and seen.reports == []


def test_options_replace_the_gate_within_their_block(seen):
    gated, plain = answering(WRONG, gate="block"), answering(WRONG, wait=False)
    with drift.options(gate="flag"):
        assert gated(QUESTION) == WRONG
    with drift.options(gate="block"), pytest.raises(drift.Blocked):
        plain(QUESTION)
    with pytest.raises(drift.Blocked):
        gated(QUESTION)


def test_options_nest_and_their_metadata_reaches_the_report_and_the_span(seen):
    given = {"tenant": "a", "plan": "free", "tags": ["x"]}
    drift.configure(mode="shadow")
    with drift.options(mode="enforce", metadata=given), drift.options(metadata={"plan": "paid", "seats": 3}):
        given["tags"].append("y")
        with pytest.raises(drift.Blocked) as blocked:
            answering(WRONG, gate="block")(QUESTION)
    report = blocked.value.report
    assert report.metadata == {"tenant": "a", "plan": "paid", "seats": 3, "tags": ["x"]}
    assert {drift.Report.model_validate_json(report.model_dump_json())} == {report}
    attributes = seen.spans("agent")[0].attributes
    assert (attributes["drift.metadata.tenant"], attributes["drift.metadata.seats"]) == ("a", 3)


def test_metadata_is_a_digest_on_spans_that_carry_no_content(seen):
    drift.configure(content="none")
    with drift.options(metadata={"user": "maud@example.org"}):
        answering(RIGHT)(QUESTION)
    assert "maud" not in seen.spans("agent")[0].attributes["drift.metadata.user"]


def test_options_choose_the_judge_and_its_strictness(seen, held):
    strictness = []
    held.go.set()
    held.__class__ = type("Telling", (type(held),), {"review": lambda self, *_: strictness.append(self.strictness)})
    with drift.options(judge="rules"):
        answering(RIGHT)(QUESTION)
    assert (seen.decision, strictness) == ("pass", [])
    with drift.options(strictness=0.9):
        answering(RIGHT)(QUESTION)
    answering(RIGHT)(QUESTION)
    assert strictness == [0.9, 0.5]


async def test_options_go_with_a_stream_a_coroutine_or_a_pools_work_that_begins_after_the_block(seen):
    @drift.agent(gate="block")
    async def main(question):
        return search(question) and WRONG

    go = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        with drift.options(gate="flag", metadata={"tenant": "a"}):
            items, coroutine = streaming(WRONG, gate="block")(QUESTION), main(QUESTION)
            work = pool.submit(lambda: go.wait(PATIENCE) and answering(WRONG, gate="block")(QUESTION))
        go.set()
        assert [*items, await coroutine, work.result()] == [WRONG] * 3
    assert [report.metadata for report in seen.reports] == [{"tenant": "a"}] * 3


async def test_each_task_has_its_own_options(seen):
    everyone = asyncio.Barrier(10)

    @drift.agent
    async def main(question):
        await everyone.wait()
        return search(question)

    async def request(number):
        with drift.options(metadata={"number": number}, mode="off" if number % 2 else None):
            await main(str(number))

    await asyncio.gather(*map(request, range(10)))
    assert {r.question: r.metadata["number"] for r in seen.reports} == {str(n): n for n in range(0, 10, 2)}


@pytest.mark.parametrize(
    "wrong",
    [{"gate": "stop"}, {"mode": "on"}, {"strictness": 1}, {"judge": "best"}, {"judge": 3}, {"metadata": {"a": print}}],
)
def test_a_wrong_option_is_named(wrong):
    with pytest.raises((ValueError, TypeError), match=next(iter(wrong))):
        drift.options(**wrong)


@pytest.mark.parametrize("wrong", [{"mode": "on"}, {"sample": 10}, {"sample": "0.1"}, {"tokens_per_hour": -1}])
def test_a_wrong_setting_is_named(seen, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        drift.configure(**wrong)


def test_the_environment_gives_the_defaults_and_a_wrong_value_is_warned_of(seen, monkeypatch, caplog):
    for name, value in {"DRIFT_MODE": " Shadow ", "DRIFT_SAMPLE": "10%", "DRIFT_TOKENS_PER_HOUR": "5000"}.items():
        monkeypatch.setenv(name, value)
    config.reset()
    settings = config.settings()
    assert (settings.mode, settings.sample, settings.tokens_per_hour) == ("shadow", 1, 5000)
    assert "DRIFT_SAMPLE must be a number from 0 to 1, not '10%'. It is ignored, so every run is audited" in caplog.text


def test_options_refuse_to_decorate_since_an_async_function_would_lose_them(seen):
    with pytest.raises(TypeError, match="no decorator"):
        drift.options(gate="block")(print)


@pytest.mark.parametrize("cap", ["1M", "50,000", "-1", "2.5"])
def test_a_mistyped_token_cap_lets_nothing_be_spent(seen, monkeypatch, caplog, cap):
    monkeypatch.setenv("DRIFT_TOKENS_PER_HOUR", cap)
    config.reset()
    assert config.settings().tokens_per_hour == 0 and not config.HOURLY.hold(1)
    assert "LLM judges may spend nothing" in caplog.text
