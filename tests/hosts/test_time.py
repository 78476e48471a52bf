"""Deadlines, and which audit goes first."""

import asyncio
import threading
import time

import pytest

import drift_otel as drift
from drift_otel.engine.seeker import OUT_OF_TIME
from drift_otel.judges.lazy import Lazy
from drift_otel.runtime import runner, scheduler
from drift_otel.runtime.lanes import Job
from drift_otel.runtime.scheduler import Scheduler
from tests.live.support import PATIENCE, QUESTION, RIGHT, WRONG, RulesJudge, answering, search

ENDLESS = "The Orrin ferry carried 900 passengers in 2024."


class EndlessJudge(RulesJudge):
    """Works on one claim for as long as it is allowed to."""

    def __init__(self):
        super().__init__()
        self.reached, self.stopped = threading.Event(), threading.Event()

    def grade(self, case, entries):
        verdicts = iter(super().grade(case, [entry for entry in entries if "ferry" not in entry.text]))
        if any("ferry" in entry.text for entry in entries):
            self.reached.set()
            while case.proceed() and not self.stopped.is_set():
                time.sleep(0.001)
            self.stopped.set()
        return [OUT_OF_TIME if "ferry" in entry.text else next(verdicts) for entry in entries]


@pytest.fixture
def endless(seen):
    judge = EndlessJudge()
    drift.configure(judge)
    answering(WRONG)(QUESTION)  # So that no import counts against a deadline.
    yield judge
    judge.stopped.set()


@pytest.fixture
def patient(monkeypatch):
    """Then an audit gives up its place only by asking."""
    monkeypatch.setattr(scheduler, "_SILENCE", 10 * PATIENCE)


@pytest.mark.parametrize("how", ["awaited", "in the background", "behind its own handoff"])
@pytest.mark.parametrize(
    ("first", "grade", "decision"), [(RIGHT, "direct", "unchecked"), (WRONG, "conflicting", "block")]
)
def test_an_audit_stops_at_its_deadline_and_keeps_its_grades(seen, endless, monkeypatch, how, first, grade, decision):
    monkeypatch.setattr(runner, "working_seconds", lambda timeout: 2.0)
    agent = answering(f"{first} {ENDLESS}", wait=how == "awaited")
    (drift.agent(lambda question: agent(question)) if how == "behind its own handoff" else agent)(QUESTION)
    assert seen.decision == decision and endless.stopped.is_set()
    assert [claim.support for claim in seen.reports[-1].claims][:2] == [grade, "unchecked"]


@pytest.mark.parametrize("timeout", [0.01, 3, 120])
def test_the_deadline_comes_before_the_caller_gives_up(timeout):
    assert 0.75 * timeout < runner.working_seconds(timeout) < timeout


async def test_a_long_audit_holds_up_no_short_one_and_stops_when_its_caller_goes(seen, endless, patient):
    @drift.agent(gate="block")
    async def long(question):
        return ENDLESS

    running = asyncio.create_task(long(QUESTION))
    assert await asyncio.to_thread(endless.reached.wait, PATIENCE)
    assert [answering(RIGHT, gate="block")(QUESTION) for _ in range(3)] == [RIGHT] * 3
    assert not endless.stopped.is_set()
    running.cancel()
    assert await asyncio.to_thread(endless.stopped.wait, PATIENCE)


def job(run, awaited=True, shed=pytest.fail):
    return Job(lambda proceed: run(), shed, PATIENCE, awaited, at_once=1)


def test_awaited_audits_go_first_and_take_the_place_of_background_ones(patient):
    audits, events, reached, go = Scheduler(), [], threading.Event(), threading.Event()
    audits.submit("first", job(lambda: (reached.set(), go.wait(PATIENCE)), awaited=False), 4)
    assert reached.wait(PATIENCE)
    for name in ("background 1", "background 2", "awaited 1", "awaited 2", "background 3"):
        ran, shed = (lambda event=event: events.append(event) for event in (name, f"shed {name}"))
        audits.submit(name, job(ran, name.startswith("awaited"), shed), 4)
    go.set()
    assert audits.drain(PATIENCE)
    assert events == ["shed background 2", "shed background 3", "awaited 1", "awaited 2", "background 1"]


def test_audits_that_wait_for_a_model_delay_no_other(patient):
    audits, arrived, done = Scheduler(), threading.Event(), threading.Event()
    model = Lazy(lambda: arrived.wait(10 * PATIENCE))
    for run in range(20):
        audits.submit(run, job(model), 100)
    audits.submit("needs no model", job(done.set), 100)
    assert done.wait(PATIENCE)
    arrived.set()
    assert audits.drain(PATIENCE)


def test_a_judge_that_hangs_loses_its_place(seen, held):
    answering(RIGHT, wait=False)(QUESTION)
    assert held.reached.wait(PATIENCE)
    drift.configure("rules")
    assert answering(RIGHT, gate="block")(QUESTION) == RIGHT
    held.go.set()


@pytest.mark.parametrize("release", ["answer", "sentence"])
@pytest.mark.parametrize("ending", [RIGHT, WRONG, "off"])
async def test_the_event_loop_runs_between_the_items_of_a_held_stream(seen, release, ending):
    @drift.agent(gate="block", release=release, on_block=lambda report: "Withheld.")
    async def main(question):
        search(question)
        for word in f"{RIGHT} {ending}".split():
            if word == "off":
                drift.configure(mode="off")
            yield f"{word} "

    events = []
    async for _ in main(QUESTION):
        events.append("item")
        asyncio.get_running_loop().call_soon(events.append, "loop")
    assert len(events) > 2 or (release, ending) == ("answer", WRONG)
    assert events == ["item", "loop"] * max(1, len(events) // 2)
