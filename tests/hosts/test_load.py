"""A burst of audits, on a clock of the test's own."""

import asyncio
import random
import threading

import pytest

import drift_otel as drift
from drift_otel.judges import lazy
from drift_otel.runtime import costs, runner, scheduler
from drift_otel.runtime.costs import Estimate, Kind
from drift_otel.runtime.lanes import Job, Lane, Order
from tests.live.support import PATIENCE, QUESTION, RIGHT, RulesJudge, answering, search

TICK = 0.05
CPU, REMOTE = Kind("local", size=2), Kind("openai:m", is_remote=True, size=2)


class World:
    """Drives the order as the scheduler does. `capacity` is how many audits an endpoint serves at full speed."""

    def __init__(self, capacity=1):
        self.order, self.now, self.capacity = Order(), 0.0, capacity
        self.work, self.finished, self.refused, self.count = {}, {}, {}, 0

    def ask(self, kind, timeout, seconds=1.0):
        self.count += 1
        lane = Lane(self.count, self.count)
        lane.jobs.append(Job(print, print, runner.working_seconds(timeout), True, 1, kind, print, self.now))
        lane.set_deadline()
        self.work[lane] = seconds
        return lane

    def learn(self, kind, seconds=1.0):
        for _ in range(2):
            self.ask(kind, 1000, seconds)
            self.run()
        self.now, self.finished = 0.0, {}
        return self

    def run(self, seconds=1000):
        end = self.now + seconds
        while self.work and self.now < end:
            running = self._give_turns()
            self.now += TICK
            for lane in running:
                lane.used += 0 if lane.kind.is_remote else TICK
                self.work[lane] -= TICK * min(1, self.capacity / len(running))
                if self.work[lane] < 1e-9 and self.now < lane.deadline:
                    self.finished[lane] = self.now
                if lane in self.finished or self.now >= lane.deadline:
                    self.order.judged(lane, self.now, lane in self.finished)
                    self.order.end(lane, self.now)
                    del self.work[lane]

    def _give_turns(self):
        away = [lane for lane in self.work if lane.kind.is_remote and lane.began is not None]
        waiting = set(self.work) - set(away)
        self.order.review(waiting, self.now)
        while lane := self.order.next(waiting, self.now):
            waiting.remove(lane)
            if lane.is_refused:
                self.refused[lane] = self.now
                del self.work[lane]
                continue
            if lane.began is None:
                self.order.begin(lane, self.now)
            if not lane.kind.is_remote:
                return [lane]
            away.append(lane)
        return away

    def burst(self, kind, timeout=16, count=32):
        for _ in range(count):
            self.ask(kind, timeout)
        self.run()
        return len(self.finished)


@pytest.mark.parametrize("usual", [None, 0.05, 1.0], ids=["no history", "audits have been quicker", "as usual"])
def test_a_burst_with_time_for_sixteen_finishes_fourteen_on_the_cpu(usual):
    world = World().learn(CPU, usual) if usual else World()
    assert world.burst(CPU) >= 14


def test_most_of_what_cannot_finish_is_refused_at_once():
    world = World().learn(CPU)
    world.burst(CPU)
    assert sum(at == 0 for at in world.refused.values()) >= 11
    assert len(world.finished) + len(world.refused) >= 31


def test_audits_that_are_being_refused_cause_no_more_refusals():
    world = World().learn(CPU)
    lanes = [world.ask(CPU, 16) for _ in range(32)]
    world.order.review(lanes, 0)
    kept = [lane for lane in lanes if not lane.is_refused]
    for lane in lanes[len(kept) :]:
        world.order.begin(lane, 0)
    world.order.review(kept, 0)
    assert len(kept) < 32 and not any(lane.is_refused for lane in kept)


def test_nothing_is_refused_when_there_is_time_for_all():
    assert World().learn(CPU).burst(CPU, timeout=35) == 32


def test_the_first_in_line_runs_whatever_is_expected_of_it():
    assert World().learn(CPU, 30).burst(CPU, count=1) == 1


def test_an_overload_that_lasts_keeps_finishing_audits():
    world = World().learn(CPU)
    for _ in range(120):
        world.ask(CPU, 5)
        world.run(0.499)
    assert len(world.finished) >= 0.9 * world.now


def test_a_small_audit_goes_ahead_of_a_burst():
    world = World()
    for _ in range(32):
        world.ask(CPU, 100)
    world.run(0.5)
    small = world.ask(CPU._replace(size=0), 100, TICK)
    world.run(0.5)
    assert small in world.finished


def test_an_endpoint_that_serves_one_at_a_time_is_given_what_it_can_finish():
    world = World(capacity=1).learn(REMOTE)
    assert world.burst(REMOTE) >= 13
    assert len(world.refused) >= 16 and max(world.refused.values()) < 15


@pytest.mark.parametrize(("first", "fewest"), [(1.0, 14), (0.7, 12), (2.0, 12)])
def test_so_is_one_that_has_never_been_asked_whatever_its_first_audit_takes(first, fewest):
    world = World(capacity=1)
    world.ask(REMOTE, 16, first)
    assert world.burst(REMOTE, count=31) >= fewest


@pytest.mark.parametrize("seed", range(8))
def test_so_is_a_new_one_whose_audits_differ_in_length(seed):
    world, chance = World(capacity=1), random.Random(seed)
    for _ in range(32):
        world.ask(REMOTE, 16, chance.uniform(0.7, 1.3))
    world.run()
    assert len(world.finished) >= 13


def test_a_first_audit_that_hangs_costs_the_others_little_of_their_time():
    world = World(capacity=64)
    world.ask(REMOTE, 16, 1000)
    assert world.burst(REMOTE) == 32 and max(world.finished.values()) < 4


@pytest.mark.parametrize("timeout", [2, 3, 4, 6, 16])
@pytest.mark.parametrize("is_known", [True, False])
def test_an_endpoint_with_room_for_all_loses_none(timeout, is_known):
    world = World(capacity=64)
    assert (world.learn(REMOTE) if is_known else world).burst(REMOTE, timeout) == 32


async def test_a_refused_answer_is_withheld_without_waiting_for_its_timeout(seen, held, monkeypatch):
    monkeypatch.setattr(scheduler, "_SILENCE", 10 * PATIENCE)
    monkeypatch.setattr(costs.Costs, "of", lambda self, kind: Estimate(500, 500, 500))
    drift.configure(timeout=600)
    working, done = threading.Event(), threading.Event()

    def grade(case, entries, grade=held.grade):
        working.set()
        while case.proceed() and not done.wait(0.001):
            pass
        return grade(case, entries)

    monkeypatch.setattr(held, "grade", grade)
    held.go.set()

    @drift.agent(gate="block")
    async def main(question):
        search(question)
        return RIGHT

    first = asyncio.create_task(main(QUESTION))
    try:
        assert await asyncio.to_thread(working.wait, PATIENCE)
        with pytest.raises(drift.Blocked, match="not begun"):
            await asyncio.wait_for(main(QUESTION), PATIENCE)
    finally:
        done.set()
    assert await first == RIGHT


WITH_ROOM = REMOTE._replace(room=16)


@pytest.mark.parametrize("count", [60, 100, 400])
def test_a_burst_beyond_the_judges_room_is_served_in_rounds_and_the_rest_refused(count):
    world = World(capacity=16).learn(WITH_ROOM)
    assert world.burst(WITH_ROOM, timeout=8, count=count) >= min(count, 90)
    assert len(world.finished) + len(world.refused) == count
    assert sum(at == 0 for at in world.refused.values()) >= count - 8 * 16


def test_a_long_queue_is_not_sent_all_at_once_to_an_endpoint_that_serves_one_at_a_time():
    assert World(capacity=1).learn(WITH_ROOM).burst(WITH_ROOM, count=400) >= 13


def test_an_overload_of_an_endpoint_that_lasts_keeps_finishing_audits():
    world = World(capacity=16).learn(WITH_ROOM)
    for _ in range(200):
        for _ in range(5):
            world.ask(WITH_ROOM, 5)
        world.run(0.099)
    assert len(world.finished) >= 0.8 * 16 * world.now


def test_an_audit_that_waits_for_its_endpoint_asks_for_no_turn(monkeypatch):
    monkeypatch.setattr(scheduler, "_TURN", 0.0)
    audits, turns = scheduler.Scheduler(), []
    give_way = audits._give_way
    audits._give_way = lambda lane, needs_another_turn: (
        turns.append(needs_another_turn),
        give_way(lane, needs_another_turn),
    )

    def run(proceed):
        with lazy.waiting():
            assert all(proceed() for _ in range(5))
        proceed()

    audits.submit("run", Job(run, print, PATIENCE, True, 1), backlog=1)
    assert audits.drain(PATIENCE)
    assert turns == [False, True, False]


def test_a_callback_that_runs_an_agent_holds_no_slot_of_the_judge(seen):
    judge, inner = RulesJudge(), []
    judge.name, judge.most_requests = "remote", 1
    drift.configure(judge, timeout=PATIENCE)
    side = answering(RIGHT, gate="block")
    assert answering(RIGHT, gate="block", on_report=lambda report: inner.append(side(QUESTION)))(QUESTION) == RIGHT
    assert inner == [RIGHT]


def test_a_slow_callback_holds_up_no_other_audit(seen, monkeypatch):
    monkeypatch.setattr(scheduler, "_SILENCE", 10 * PATIENCE)
    called, done = threading.Event(), threading.Event()
    answering(RIGHT, wait=False, on_report=lambda report: (called.set(), done.wait(2 * PATIENCE)))(QUESTION)
    try:
        assert called.wait(PATIENCE)
        drift.configure(timeout=PATIENCE)
        assert answering(RIGHT, gate="block")(QUESTION) == RIGHT
    finally:
        done.set()
