"""A stream's items while they wait, each with its share of the answer's text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from drift_otel.gate.markup import Stretch
from drift_otel.text import markdown


@dataclass(frozen=True, slots=True)
class Piece:
    item: Any
    start: int
    end: int
    """Of its share of the text. The two are equal if it has none."""


class Held:
    """Items leave in order and whole, each once the text up to its end has been cleared."""

    is_answer = True
    """Whether the text is known to be the answer. A framework's stream also has the model's words on the way."""

    def __init__(self) -> None:
        self.text = ""
        self.pieces: list[Piece] = []
        self.gone = 0
        """How many pieces have left."""
        self._barrier: int | None = None

    def add(self, item: Any) -> None:
        raise NotImplementedError

    def bar(self) -> None:
        """No later item leaves before the whole answer is decided."""
        self._barrier = len(self.pieces) if self._barrier is None else self._barrier

    @property
    def open_text(self) -> str:
        """The text that may leave early."""
        if self._barrier is None:
            return self.text
        return self.text[: self.pieces[self._barrier - 1].end] if self._barrier else ""

    def beside(self, upto: int) -> str | None:
        """What else the items before an offset say. None if they turn out not to spell the text."""
        return ""

    def release(self, upto: int, removed: Sequence[Stretch], *, is_last: bool = False) -> list[Any]:
        """The items that may leave now. `is_last`: nothing after `upto` ever will."""
        ready = self.pieces[self.gone : self.count_before(upto)]
        self.gone += len(ready)
        return [piece.item for piece in ready]

    def edited_rest(self, removed: Sequence[Stretch]) -> list[Any] | None:
        """All that has not left, without those stretches. None if that cannot be done."""
        return None

    def rest(self, items: Sequence[Any]) -> list[Any]:
        """Those of the whole stream's items that have not left."""
        gone = {id(piece.item) for piece in self.pieces[: self.gone]}
        return [item for item in items if id(item) not in gone]

    def count_before(self, upto: int) -> int:
        """Of the pieces, up to the last that has cleared text and no other. What follows it may be the answer whole."""
        count, fences = self.gone, markdown.fences(self.text)
        for index, piece in enumerate(self.pieces[self.gone : self._barrier], self.gone):
            if piece.end > upto and self.text[max(upto, piece.start) : piece.end].strip():
                break
            if piece.start < min(upto, piece.end) and not markdown.fence_around(piece.end, fences):
                count = index + 1
        return count

    def _keep(self, item: Any, text: str) -> None:
        self.pieces.append(Piece(item, len(self.text), len(self.text) + len(text)))
        self.text += text


class Said(NamedTuple):
    """A model's words in one event of a framework."""

    text: str = ""
    ends_turn: bool = False
    """Whether the event is a whole message. It may repeat the pieces before it."""


class HeldEvents(Held):
    """A framework's events. `said` gives None for one that may hold an answer in some other form."""

    is_answer = False

    def __init__(self, said: Callable[[Any], Said | None]) -> None:
        super().__init__()
        self._said = said

    def add(self, item: Any) -> None:
        if (said := self._said(item)) is None:
            self.bar()
        text, ends_turn = said or Said()
        if ends_turn and self.text.rstrip().endswith(text.strip()):
            text = ""
        self._keep(item, text)
        if ends_turn and self.text and not self.text.endswith("\n\n"):
            self.text += "\n\n"
