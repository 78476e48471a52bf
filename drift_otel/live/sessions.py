"""What a conversation's earlier turns found, kept in a bounded store for its later ones."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from drift_otel import forks
from drift_otel.conversation.delegation import UNSEEN_AGENT
from drift_otel.gate.feedback import is_feedback
from drift_otel.model.run import Step

MOST_IN_SESSION = 2_000_000
MOST_IN_ALL = 50_000_000
"""Characters. A step counts for 1,000 more than its text, so a session holds at most 2,000."""
MOST_MARKS = 100_000

_DROPPED = Step("", "source", name="earlier turns", gap="the session's oldest results were dropped to save memory")


class Session(NamedTuple):
    id: Hashable
    owner: Hashable
    """Whose ids these are. The same id under another owner is another conversation."""


@dataclass(slots=True)
class _Kept:
    steps: dict[tuple[str, ...], Step] = field(default_factory=dict)
    size: int = 0
    turns: int = 0


class Memory:
    def __init__(self) -> None:
        self._sessions: OrderedDict[Session, _Kept] = OrderedDict()
        self._marks: OrderedDict[int, None] = OrderedDict()
        """Hashes of the sessions that lost steps, and of the tool results that were sub-agents' reports."""
        self._size = 0
        self.after_fork()
        forks.renew_in_child(self)

    def after_fork(self) -> None:
        self._lock = threading.RLock()

    def recall(self, session: Session) -> tuple[int, list[Step]]:
        """The number of the turn that now begins, and the evidence of those before it."""
        with self._lock:
            kept = self._sessions.get(session) or _Kept()
            return kept.turns, [_DROPPED] * (hash(session) in self._marks) + list(kept.steps.values())

    def keep(self, session: Session, turn: int, steps: Iterable[Step]) -> None:
        """Keeps what the user said and what tools and sources gave. No model's words are kept."""
        with self._lock:
            kept = self._sessions[session] = self._sessions.pop(session, _Kept())
            kept.turns, self._size = max(kept.turns, turn + 1), self._size - kept.size
            for step in steps:
                if step.kind in ("user", "source", "tool") and step.gap != _DROPPED.gap:
                    key = step.kind, step.name, step.input, step.output
                    kept.size += 0 if kept.steps.pop(key, None) else _size(step)
                    kept.steps[key] = replace(step, id="", start_ns=0)
            while kept.size > MOST_IN_SESSION:
                kept.size -= _size(kept.steps.pop(next(iter(kept.steps))))
                self._mark(session)
            self._size += kept.size
            while self._size > MOST_IN_ALL:
                oldest, dropped = self._sessions.popitem(last=False)
                self._size -= dropped.size
                self._mark(oldest)

    def note_report(self, tool: str, result: str) -> None:
        """In a later turn's history, a sub-agent's report looks like any other tool's result."""
        self._mark((tool, result))

    def from_history(self, step: Step, has_evidence: bool) -> Step | None:
        """A step that was read from a history, less our own feedback and the reports that we know."""
        if step.kind == "tool" and hash((step.name, step.output)) in self._marks:
            return None if has_evidence else replace(step, output="", gap=UNSEEN_AGENT)
        return None if step.kind == "user" and is_feedback(step.output) else step

    def _mark(self, what: Hashable) -> None:
        with self._lock:
            self._marks[hash(what)] = None
            if len(self._marks) > MOST_MARKS:
                self._marks.popitem(last=False)


def _size(step: Step) -> int:
    return 1000 + len(step.input) + len(step.output)


MEMORY = Memory()
