"""The audits in the backlog, and the rules for which goes next. Nothing here has a thread or reads a clock."""

import math
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from operator import attrgetter

from drift_otel.runtime.costs import UNKNOWN, Costs, Estimate, Kind, fourfolds

Proceed = Callable[[], bool]

_SHORT = 0.1
"""Seconds. Audits that take less go in the order of arrival, and so do those within each fourfold of it."""
_MOST_HALF_DONE = 2
_DOUBT = 0.75
"""An audit is refused only if it would be late even if those queued ahead of it took this share of the usual time."""
_TRIAL = 1 / 6
"""The share of its time that an audit may wait for the first of its kind to show how fast an endpoint is."""


@dataclass(frozen=True, slots=True)
class Job:
    run: Callable[[Proceed], object]
    shed: Callable[[], object]
    """Called in place of `run` if the backlog has no room for it."""
    seconds: float
    """By the clock if it is awaited, and otherwise of its own running time."""
    awaited: bool
    at_once: int
    """How many audits may be running for this one to be among them."""
    kind: Kind = field(default_factory=Kind)
    refuse: Callable[[], object] | None = None
    """Called in place of `run` if it is awaited and cannot finish in time."""
    asked_at: float = field(default_factory=time.monotonic)


@dataclass(slots=True, eq=False)
class Lane:
    """One run's audits, which share its state and so go in order. The first is as urgent as any behind it."""

    key: Hashable
    number: int
    jobs: deque[Job] = field(default_factory=deque)
    deadline: float = math.inf
    used: float = 0.0
    """Seconds that the first job has run."""
    share: float = 0.0
    """Its part of the seconds in which it has waited for an endpoint with others."""
    began: float | None = None
    estimate: Estimate = UNKNOWN
    is_refused: bool = False
    running_since: float = -math.inf
    thread: int | None = None
    turn: threading.Event = field(default_factory=threading.Event)

    @property
    def kind(self) -> Kind:
        return self.jobs[0].kind

    @property
    def is_awaited(self) -> bool:
        return self.deadline != math.inf

    @property
    def cost(self) -> float:
        return self.share if self.kind.is_remote else self.used

    @property
    def remaining(self) -> float:
        return max(0.0, self.estimate.cost - self.cost)

    def set_deadline(self) -> None:
        """Those ahead of an awaited job may use half of its time."""
        ends = (job.asked_at + job.seconds / (2 if ahead else 1) for ahead, job in enumerate(self.jobs) if job.awaited)
        self.deadline = min(ends, default=math.inf)

    def is_overdue(self, now: float) -> bool:
        """Then it has only its report left to write, and waits for no other."""
        return self.began is not None and now >= self.deadline

    def rank(self, now: float) -> tuple[bool, bool, bool, int, int]:
        """An audit keeps its place until it has taken twice what was expected of it."""
        expected = 0.0 if self.kind.is_remote else self.estimate.cost
        length = fourfolds((self.used if self.used > 2 * expected else expected) / _SHORT)
        return not self.is_overdue(now), not self.is_refused, not self.is_awaited, length, self.number


class Order:
    """Finishes audits in place of starting more."""

    def __init__(self) -> None:
        self.begun: set[Lane] = set()
        self._costs = Costs()
        self._shared_until = 0.0

    def expect(self, lane: Lane) -> None:
        lane.estimate = self._costs.of(lane.kind)

    def begin(self, lane: Lane, now: float) -> None:
        self._share_out(now)
        lane.began = now
        if not lane.is_refused:  # It only writes its report, so it is no work ahead of the others.
            self.begun.add(lane)

    def judged(self, lane: Lane, now: float, is_whole: bool) -> None:
        """The lane's first job needs its judge no more. If it did its work in full, its cost tells of the next."""
        self._share_out(now)
        if is_whole and lane.began is not None and now < lane.deadline:
            self._costs.note(lane.kind, lane.cost, now - lane.began)
        self.begun.discard(lane)

    def end(self, lane: Lane, now: float) -> None:
        """Of the lane's first job."""
        self.judged(lane, now, is_whole=False)
        lane.began, lane.used, lane.share, lane.is_refused = None, 0.0, 0.0, False

    def next(self, waiting: Collection[Lane], now: float) -> Lane | None:
        """The most urgent of those that have begun or may begin."""
        half_done = [lane for lane in self.begun if lane in waiting and lane.used < lane.jobs[0].seconds / 4]
        ready: list[Lane] = []
        queues: defaultdict[tuple[Kind, bool], list[Lane]] = defaultdict(list)
        for lane in waiting:
            if lane.began is not None or lane.is_refused:
                ready.append(lane)
            else:
                queues[lane.jobs[0].kind, lane.deadline == math.inf].append(lane)
        load = _Load(self.begun, now)
        for queue in queues.values():
            first = min(queue, key=attrgetter("number"))
            if not (load.would_crowd(first, len(queue)) or _would_add_to(half_done, first)):
                ready.append(first)
        return min(ready, key=lambda lane: lane.rank(now), default=None)

    def review(self, waiting: Collection[Lane], now: float) -> None:
        """Marks as refused the audits that would be late, given those ahead of them. The first in line never is."""
        self._share_out(now)
        for lane in waiting:
            self.expect(lane)
        load = _Load(self.begun, now)
        queued = [lane for lane in waiting if lane.began is None and lane.is_awaited and not lane.is_refused]
        for lane in sorted(queued, key=lambda lane: lane.rank(now)):
            if lane.jobs[0].awaited and lane.jobs[0].refuse and load.would_be_late(lane):
                lane.is_refused = True
            else:
                load.add(lane, _DOUBT * lane.estimate.cost)

    def _share_out(self, now: float) -> None:
        remote = [lane for lane in self.begun if lane.kind.is_remote]
        together = Counter(map(_resource, remote))
        for lane in remote:
            lane.share += (now - self._shared_until) / together[_resource(lane)]
        self._shared_until = now


class _Load:
    """The work that is ahead of an audit which has not begun. It is summed once, as the queue may be long."""

    def __init__(self, begun: Collection[Lane], now: float) -> None:
        self._now = now
        self._kinds = {lane.kind for lane in begun}
        self._begun = Counter(map(_resource, begun))
        self._awaited: Counter[str] = Counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)
        """For each resource, what the awaited audits still need."""
        self._ages: defaultdict[Kind, list[float]] = defaultdict(list)
        """For how long the awaited audits of each kind have run, the longest first."""
        for lane in begun:
            if lane.is_awaited:
                self.add(lane, lane.remaining)
                self._ages[lane.kind].append(now - (lane.began or 0.0))
        for ages in self._ages.values():
            ages.sort(reverse=True)

    def add(self, lane: Lane, seconds: float) -> None:
        self._seconds[_resource(lane)] += seconds
        self._awaited[_resource(lane)] += 1

    def would_be_late(self, lane: Lane) -> bool:
        """An endpoint may serve many at once, so its estimate counts only once it has slowed down."""
        kind, estimate, left = lane.kind, lane.estimate, lane.deadline - self._now
        if kind.is_remote and 0 < kind.room <= self._awaited[kind.judge]:
            rounds, slot = divmod(self._awaited[kind.judge], kind.room)
            ages = self._ages[kind]
            under_way = min(ages[slot], estimate.fastest) if slot < len(ages) else 0.0
            if rounds * estimate.fastest - under_way + estimate.usual > left:
                return True
        before = self._seconds[_resource(lane)]
        if before <= 0 or before + estimate.cost <= left:
            return False
        return not kind.is_remote or self._takes_over(max(lane.jobs[0].seconds / 2, 3 * estimate.fastest), lane)

    def would_crowd(self, lane: Lane, queued: int) -> bool:
        """Whether one more audit at the endpoint might make them all late.

        It is given work for half of the time that is left, as the estimate may be low. One that has not slowed down may
        serve more than it has yet been given, so it is sent the rest while there is still time for that. If it has
        served several at once, that is as many rounds earlier as the `queued` need.
        """
        kind = lane.kind
        if not kind.is_remote:
            return False
        if 0 < kind.room <= (self._awaited if lane.is_awaited else self._begun)[kind.judge]:
            return True
        left, estimate, ahead = lane.deadline - self._now, lane.estimate, self._seconds[kind.judge]
        if estimate == UNKNOWN:
            job = lane.jobs[0]
            return kind in self._kinds and lane.is_awaited and self._now - job.asked_at < _TRIAL * job.seconds
        if not ahead or ahead + estimate.cost <= left / 2:
            return False
        is_parallel = kind.room and estimate.cost < _DOUBT * estimate.fastest
        rounds = math.ceil(queued / kind.room) if is_parallel else 1
        return left > (2 + rounds) * estimate.fastest or self._takes_over(2 * estimate.fastest, lane)

    def _takes_over(self, seconds: float, lane: Lane) -> bool:
        """Whether audits like this one have lately taken longer than that, or several are doing so."""
        ages = self._ages[lane.kind]
        return lane.estimate.usual > seconds or (len(ages) > _MOST_HALF_DONE and ages[_MOST_HALF_DONE] > seconds)


def _resource(lane: Lane) -> str:
    """A remote judge's name. All the others share the CPU."""
    return lane.kind.judge if lane.kind.is_remote else ""


def _would_add_to(half_done: list[Lane], lane: Lane) -> bool:
    """A smaller or a more urgent audit may still go ahead of those that are paused."""
    alike = (other.kind.size <= lane.kind.size and other.is_awaited >= lane.is_awaited for other in half_done)
    return sum(alike) >= _MOST_HALF_DONE
