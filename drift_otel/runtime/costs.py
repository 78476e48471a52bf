"""What audits have lately cost, from which the scheduler tells which of those waiting can finish in time."""

import statistics
from collections import deque
from typing import NamedTuple

from cachetools import LRUCache

_RECENT = 5
_FEWEST = 2
"""On the CPU, where the first audit of a kind may include loading a model."""
_REMEMBERED = 32


class Kind(NamedTuple):
    """Audits of one kind are expected to cost about the same."""

    judge: str = ""
    is_remote: bool = False
    """Whether its time goes on waiting for an endpoint, which may serve any number at once."""
    size: int = 0
    """Each step up is four times the text."""
    room: int = 0
    """How many its judge can serve at once, or 0 if there is no known limit."""


class Estimate(NamedTuple):
    """All are seconds, and 0 while they are not known."""

    cost: float = 0.0
    """Of the CPU's time, or of the endpoint's: ten audits that wait for a second together cost a tenth each."""
    usual: float = 0.0
    """From beginning to end."""
    fastest: float = 0.0


UNKNOWN = Estimate()


def fourfolds(amount: float) -> int:
    """0 below 1, then 1 below 4, 2 below 16, and so on."""
    return (int(amount).bit_length() + 1) // 2


class Costs:
    def __init__(self) -> None:
        self._kinds: LRUCache[Kind, tuple[deque[tuple[float, float]], Estimate]] = LRUCache(256)

    def of(self, kind: Kind) -> Estimate:
        known = self._kinds.get(kind)
        return known[1] if known else UNKNOWN

    def note(self, kind: Kind, cost: float, seconds: float) -> None:
        """For an audit that ran to its end."""
        samples = self._kinds[kind][0] if kind in self._kinds else deque(maxlen=_REMEMBERED)
        samples.append((cost, seconds))
        costs, lengths = zip(*samples, strict=True)
        usual_cost, usual = statistics.median_low(costs[-_RECENT:]), statistics.median_low(lengths[-_RECENT:])
        is_known = kind.is_remote or len(samples) >= _FEWEST
        estimate = Estimate(usual_cost, usual, min(lengths)) if is_known else UNKNOWN
        self._kinds[kind] = samples, estimate
