"""Saved runs in `audit`, `eval` and `compare`, and in a failed test."""

import json
import os
import random
import subprocess
import sys
from collections import Counter

import pytest
from click.testing import CliRunner

import drift_otel as drift
from drift_otel import judges
from drift_otel.cli import main
from drift_otel.engine import audit
from drift_otel.evaluation.compare import _difference
from drift_otel.evaluation.score import rate
from tests.integrations.conftest import seen  # noqa: F401
from tests.readers.samples import QUESTION, RIGHT, SOURCE, WRONG, chat_log, save

KEY = "sk-" + "a1B2" * 10


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def live(seen):  # noqa: F811
    def run(answer, question=QUESTION, **settings):
        drift.configure(**settings)
        search = drift.tool(lambda api_key: f"{SOURCE} {KEY}", name="search")
        drift.agent(lambda question: search(KEY) and answer)(question)
        return json.loads(seen.reports[-1].model_dump_json())

    return run


def test_content_is_kept_only_on_request_and_without_secrets(live, tmp_path):
    assert live(WRONG)["steps"] == []
    kept = live(WRONG, keep_content=True)
    assert "Maren Voss" in str(kept["steps"]) and KEY not in str(kept)
    (run,) = drift.load(save(tmp_path / "kept", kept))
    assert json.loads(drift.audit(run).model_dump_json()) == kept | {"steps": []}


def test_a_saved_verdict_stands_unless_a_judge_is_named(live, tmp_path):
    path = save(tmp_path / "kept", live(WRONG, keep_content=True) | {"judge": "other", "decision": "flag"})
    assert json.loads(command("audit", path, "--json").stdout)["decision"] == "flag"
    assert json.loads(command("audit", path, "--json", "--judge", "rules").stdout)["decision"] == "block"


def test_a_report_without_content_is_shown_and_scored_but_not_audited_again(live, tmp_path):
    label = {"bad": True, "sentences": [{"start": 0, "end": len(WRONG), "bad": True}]}
    save(tmp_path / "alone", live(WRONG) | {"label": label})
    assert "1874" in command("audit", tmp_path).stdout
    score = json.loads(command("eval", tmp_path, "--json").stdout)
    assert score["judge"] == "rules" and score["measures"]["bad_sentences_failed"]["hits"] == 1
    refused = command("audit", tmp_path, "--strictness", "0.9")
    assert refused.exit_code == 2 and "saved without its content" in refused.output
    with pytest.raises(drift.InputError, match="a report, not a run"):
        list(drift.load(tmp_path))


def test_reports_beside_their_logs_are_not_counted_twice(live, tmp_path):
    save(tmp_path / "a-report", live(WRONG))
    save(tmp_path / "log", chat_log(RIGHT))
    done = command("audit", tmp_path, "--judge", "rules")
    assert done.exit_code == 0 and "Skipped" in done.output


def test_a_newer_version_is_refused(live, tmp_path):
    assert "upgrade" in command("audit", save(tmp_path / "newer", live(RIGHT) | {"schema_version": 2})).output


@pytest.mark.parametrize(("wrong", "options", "status"), [(1, (), 0), (1, ("--fail-on", "run"), 1), (8, (), 1)])
def test_compare_fails_on_a_change_beyond_its_interval(live, tmp_path, wrong, options, status):
    right, bad = live(RIGHT), live(WRONG)
    a = save(tmp_path / "a", *(right | {"question": f"q{n}"} for n in range(10)))
    b = save(tmp_path / "b", *((bad if n < wrong else right) | {"question": f"q{n}"} for n in reversed(range(10))))
    done = command("compare", a, b, "--json", *options)
    assert done.exit_code == status
    assert [change["question"] for change in json.loads(done.stdout)["changes"]] == [f"q{n}" for n in range(wrong)]
    assert command("compare", b, a, *options).exit_code == 0


@pytest.mark.parametrize(
    ("label", "direction"), [({}, "changed"), ({"bad": True}, "worse"), ({"bad": False}, "better")]
)
def test_a_judge_is_better_or_worse_only_by_the_labels(tmp_path, monkeypatch, label, direction):
    real = audit.audit
    monkeypatch.setattr("drift_otel.cli.options.prepared_judge", lambda name, _: name)
    monkeypatch.setattr(
        audit,
        "audit",
        lambda run, name: real(run, judges.create("rules")).model_copy(update={"decision": name}),
    )
    path = save(tmp_path / "runs", *[chat_log(WRONG) | {"label": label}] * 10)
    done = command("compare", path, "--judge", "block", "--judge", "pass")
    assert f"10 {direction}" in done.stdout and done.exit_code == (direction == "worse")


def test_two_judges_saved_reports_on_the_same_runs_are_compared_as_judges(live, tmp_path):
    strict = live(WRONG)
    a, b = save(tmp_path / "a", strict), save(tmp_path / "b", strict | {"judge": "lax", "decision": "pass"})
    assert "0 better, 1 changed" in command("compare", a, b).stdout


def test_compare_refuses_a_set_with_a_broken_record(tmp_path):
    good, broken = save(tmp_path / "a", chat_log()), save(tmp_path / "b", chat_log(), {"messages": 3})
    assert command("compare", good, broken, "--judge", "rules").exit_code == 2
    assert command("compare", good).exit_code == 2


@pytest.mark.parametrize("is_paired", [False, True])
def test_the_interval_holds_the_true_difference_about_95_times_in_100(is_paired):
    draw, held = random.Random(1).random, 0
    for _ in range(1000):
        luck = [(x := draw(), x if is_paired and draw() < 0.7 else draw()) for _ in range(40)]
        pairs = [(x < 0.3, y < 0.15) for x, y in luck]
        found = _difference(rate(x for x, _ in pairs), rate(y for _, y in pairs), Counter(pairs * is_paired), True)
        held += found.interval[0] <= -0.15 <= found.interval[1]
    assert 930 <= held <= 985


FAILING = f"""
import drift_otel as drift

drift.configure("rules")
steps = drift.Step("q", "user", {QUESTION!r}), drift.Step("t7", "tool", {SOURCE!r})
steps += (drift.Step("a", "answer", {WRONG!r}),)

def test_assertion():
    assert drift.audit(drift.Run("r", steps)).decision == "pass"

def test_gate():
    drift.agent(lambda question: drift.evidence({SOURCE!r}) or {WRONG!r}, gate="block")({QUESTION!r})
"""


def test_a_failed_test_shows_the_claim_the_evidence_and_the_step(tmp_path):
    (tmp_path / "test_agent.py").write_text(FAILING)
    run = [sys.executable, "-m", "pytest", "-p", "drift_otel.evaluation.pytest_plugin", "--tb=short"]
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    shown = subprocess.run(run, cwd=tmp_path, env=variables, capture_output=True, encoding="utf-8").stdout
    _, assertion, gate = shown.split("- drift-otel -")
    assert f"conflicting  {WRONG}" in assertion and f"step t7: “{RIGHT}”" in assertion
    assert f"conflicting  {WRONG}" in gate and "First error" in gate
