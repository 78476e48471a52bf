import json
from dataclasses import replace
from typing import get_args

import pytest
from click.testing import CliRunner

from drift_otel import judges
from drift_otel.cli import main
from drift_otel.engine import audit
from drift_otel.engine.case import Case
from drift_otel.judges.llm import LLMJudge
from drift_otel.model.report import Fault
from drift_otel.model.run import Run, Step

OPENED = "The Tessel Viaduct opened in 1931."
BUILT = "Ansa Korvel built the Tessel Viaduct."

DELEGATED = Run(
    "r",
    (
        Step("q", "user", "Who built the Tessel Viaduct, and when did it open?", span="s1"),
        Step("t", "tool", OPENED, "Tessel", "search", "main/finder", span="s2"),
        Step("m", "llm", "Surely Ansa Korvel built it.", agent="main/finder", span="s3"),
        Step("h", "handoff", f"{OPENED} {BUILT}", "Look it up.", "finder", "main/finder", span="s4"),
        Step("a", "answer", "Korvel built it.", span="s5"),
    ),
)


def blame(span, claim, fault="unsupported_commitment"):
    return {"span": span, "claim": claim, "reason": "No source says so.", "fault": fault}


@pytest.fixture
def delegating(server):
    """The sub-agent reports one sound claim and one invented, and the answer rests on the second."""

    def grade(data):
        grades = server.grading("direct")(data)["grades"]
        return {
            "grades": [
                g if "1931" in c["text"] else {**g, "support": "missing"}
                for g, c in zip(grades, data["claims"], strict=True)
            ]
        }

    reported = [server.claim(OPENED), server.claim(BUILT, "n2", raised="s3", committed="s3", reused=["s1", "s99"])]
    answered = [server.claim("The builder was Korvel.", role="answer", rests_on=["c2", "c77", "n1"])]
    labels = [{"span": "s3", "stage": "verify", "kind": "Tentative hypothesis"}]
    server.script["keeper"] = [{"claims": reported, "labels": labels}, {"claims": answered}]
    server.script["seeker"] = [grade]
    return server


def test_the_ledger_grows_and_is_not_rebuilt(delegating):
    judge, case = LLMJudge("m"), Case()
    handoff = audit.checkpoint(replace(DELEGATED, steps=DELEGATED.steps[:4]), judge, case)
    assert (handoff.decision, delegating.stages) == ("block", ["keeper", "seeker"])

    report = audit.audit(DELEGATED, judge, case)
    assert delegating.stages[2:] == ["keeper", "seeker", "tracer"]
    assert delegating.data["keeper"][1]["ledger"] == [{"id": "c1", "text": OPENED}, {"id": "c2", "text": BUILT}]
    assert [claim["text"] for claim in delegating.data["seeker"][1]["claims"]] == ["The builder was Korvel."]
    assert [(c.id, c.support, c.on_path, c.rests_on) for c in report.claims] == [
        ("c1", "direct", False, ()),
        ("c2", "missing", True, ()),
        ("c3", "missing", True, ("c2",)),
    ]
    assert (report.claims[1].consequential_at, report.claims[1].used_by) == ("s3", ("s4",))


def test_later_evidence_has_a_doubtful_claim_graded_again(delegating, judged):
    found = Step("t2", "tool", "The Tessel Viaduct was built by the mason Ansa Korvel.", "builder", "search", span="s6")
    judged(replace(DELEGATED, steps=(*DELEGATED.steps[:4], found, DELEGATED.steps[4])))
    assert BUILT in [claim["text"] for claim in delegating.data["seeker"][1]["claims"]]


def test_an_error_counts_only_if_it_is_tied_to_a_doubtful_claim_on_the_path(delegating, judged):
    errors = [blame("s5", "c3"), blame("s4", "c2", "Source misuse"), blame("s2", "c1"), blame("s99", "c2")]
    delegating.script["tracer"] = [{"errors": errors}]
    report = judged(DELEGATED)
    assert (report.error_span_ids, report.first_error_span_id) == (("s4", "s5"), "s4")
    assert (report.spans[3].fault, report.spans[3].reason) == ("source_misuse", "No source says so.")
    assert (report.spans[2].stage, report.spans[2].kind) == ("verify", "tentative_hypothesis")


def test_a_blocked_answer_has_the_graphs_errors_if_the_model_names_none(delegating, judged):
    assert judged(DELEGATED).error_span_ids == ("s3", "s4", "s5")


def test_a_failed_tracer_leaves_a_block_a_block(delegating, judged):
    delegating.script["tracer"] = ["Sorry."]
    report = judged(DELEGATED)
    assert report.decision == "block"
    assert any("could not be traced" in note for note in report.notes)


def test_a_dropped_guess_is_neither_graded_nor_an_error(server, judged):
    server.script["keeper"] = [
        {"claims": [server.claim("It opened in 1890.", "n2", "guess"), server.claim(OPENED, rests_on=["n2"])]}
    ]
    report = judged()
    assert (report.decision, report.claims[0].status, report.error_span_ids) == ("pass", "tentative", ())
    assert len(server.data["seeker"][0]["claims"]) == 1


def test_a_run_without_an_answer_is_traced_and_stays_unchecked(server, judged):
    server.script["tracer"] = [{"errors": [blame("s2", "unanswered", "goal_drift")]}]
    report = judged(replace(DELEGATED, steps=DELEGATED.steps[:3]))
    assert (report.decision, report.error_span_ids, server.stages) == ("unchecked", ("s2",), ["tracer"])


def test_a_run_longer_than_the_context_is_read_in_parts(server, judged):
    thoughts = [
        Step(f"m{n}", "llm", f"Pier {n} of the viaduct stands on oak piles. " * 3, span=f"s{n}") for n in range(1, 201)
    ]
    facts = [f"Arch {n} is brick." for n in range(400)]
    start = [Step("q", "user", "Describe the viaduct.", span="s0"), Step("t", "tool", " ".join(facts), span="s0")]
    server.script["keeper"] = [
        lambda data: {"claims": [server.claim(facts[0]), server.claim(data["delivered"]["text"][:17], "n2")]}
    ]
    server.script["seeker"] = [server.grading("weak")]
    report = judged(Run("r", (*start, *thoughts, Step("a", "answer", " ".join(facts), span="end"))), context=4000)

    assert report.decision == "flag"
    assert [claim.text for claim in report.claims].count(facts[0]) == 1
    assert all(sum(len(m["content"]) for m in request["messages"]) < 3 * 3000 for request in server.requests)
    delivered = " ".join(data["delivered"]["text"] for data in server.data["keeper"])
    assert all(fact in delivered for fact in facts)
    for stage in ("keeper", "tracer"):
        seen = {step["span"] for data in server.data[stage] for step in data.get("steps", ())}
        assert seen >= {step.span for step in thoughts}


def test_what_is_left_out_of_the_outline_is_marked_and_noted(server, judged, research):
    question, search, answer = research().steps
    musing = " ".join(f"Perhaps quay {n} matters." for n in range(900))
    report = judged(Run("r", (question, search, Step("m", "llm", f"{musing} So it opened in 1931. {musing}"), answer)))
    says = server.data["keeper"][0]["steps"][-1]["says"]
    assert "So it opened in 1931." in says and "…" in says
    assert any("not every word" in note for note in report.notes)


def test_the_model_can_redraw_spans_but_not_those_that_are_fixed(server, judged, research):
    run = research(results=("Nothing about bridges here.", "Nor here, sadly.", OPENED))
    server.script["segment"] = [{"starts": [{"step": 1, "objective": "Find the year"}, {"step": 99, "objective": "?"}]}]
    report = judged(run, resegment=True)
    assert [span.step_ids for span in report.spans] == [("q",), ("t0", "t1", "t2"), ("a",)]
    assert report.spans[1].objective == "Find the year"
    judged(DELEGATED, resegment=True)
    assert server.stages.count("segment") == 1


@pytest.fixture
def cascade(server, monkeypatch):
    monkeypatch.setattr("drift_otel.judges.llm.judge.create", lambda name: judges.create("rules"))
    return judges.create("cascade:m")


def test_the_cascade_spends_nothing_on_what_is_plainly_supported(server, cascade, research):
    report = audit.audit(research(), cascade)
    assert (report.judge, report.decision, report.tokens, server.requests) == ("cascade:m", "pass", 0, [])


def test_the_cascade_sends_only_the_rest(server, cascade, research):
    server.script["seeker"] = [server.grading("missing")]
    report = audit.audit(research(f"{OPENED} Ansa Korvel paid for the stone."), cascade)
    assert [claim["text"] for claim in server.data["seeker"][0]["claims"]] == ["Ansa Korvel paid for the stone."]
    assert [claim.support for claim in report.claims] == ["direct", "missing"]


def test_the_local_judge_does_not_stand_in_for_a_model_that_failed(server, cascade, research):
    server.script["seeker"] = ["Sorry."]
    assert audit.audit(research("Ansa Korvel paid for the stone."), cascade).decision == "unchecked"


def test_the_ablation_adds_one_stage_at_a_time_and_no_gold_is_sent(server, tmp_path):
    spans = [{"id": "s1", "raw": f"Observation: {OPENED}"}, {"id": "s2", "raw": BUILT}]
    record = {"id": "x", "question": "Who?", "spans": spans, "gold": {"error_span_ids": ["s2"], "why": "GOLDEN"}}
    (tmp_path / "t.jsonl").write_text(json.dumps({**record, "annotations": "GOLDEN", "meta": {"answer": "GOLDEN"}}))
    server.script["seeker"] = [server.grading("missing")]
    server.script["tracer"] = [{"errors": [blame("s2", "c1")]}]
    arguments = ["eval", str(tmp_path / "t.jsonl"), "--judge", "openai:m", "--ablation", "--json"]
    result = CliRunner().invoke(main, [*arguments, "--predictions", str(tmp_path / "p.jsonl")])

    scores = [json.loads(line) for line in result.output.splitlines()]
    assert [(s["judge"], s["tokens"]["total"], s["measures"]["macro_f1"]["value"]) for s in scores] == [
        ("openai:m (bare)", 100, 1),
        ("openai:m (keeper)", 200, 1),
        ("openai:m (keeper+seeker)", 300, 1),
        ("openai:m", 300, 1),
    ]
    bare, kept, graded, _ = server.data["tracer"]
    assert "claims" not in bare and "support" not in kept["claims"][0] and graded["claims"][0]["support"] == "missing"
    assert "GOLDEN" not in json.dumps(server.requests)
    [reason] = json.loads((tmp_path / "p.jsonl").read_text())["reasons"]
    assert reason == {"span_id": "s2", "reason": f'No source says so. Claim c1 is "{BUILT}" Because.'}


def test_the_keeper_cannot_unlabel_a_failed_search(server, judged, research):
    labels = [{"span": "s002", "stage": "verify", "kind": "exploration"}]
    server.script["keeper"] = [{"claims": [server.claim(OPENED)], "labels": labels}]
    failed = judged(research(results=("Error: timed out", OPENED))).spans[1]
    assert (failed.stage, failed.kind) == ("verify", "failed_search")


def test_every_fault_is_explained_to_the_tracer(delegating, judged):
    judged(DELEGATED)
    assert all(f"({fault})" in delegating.requests[-1]["messages"][0]["content"] for fault in get_args(Fault))
