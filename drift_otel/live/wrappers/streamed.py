"""What a decorated agent streams, held as pieces of one text: plain text, server-sent events or typed events."""

import codecs
import copy
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from drift_otel.gate import markup
from drift_otel.gate.markup import Stretch
from drift_otel.gate.sentences.held import Held
from drift_otel.live.values import answers
from drift_otel.live.values.capture import as_data
from drift_otel.text import events
from drift_otel.text.lexicon import word_set
from drift_otel.text.words import spell_out

_FRAME_OPENINGS = ("data:", "event:", "id:", "retry:", ":")
_LINE_OPENING = re.compile(r'\{|[0-9a-z]:["{\[]')
_FRAME_END = re.compile(r"\r\n\r\n|\n\n")
_LINE_END = re.compile(r"\n")
_TIED_TO_WORDS = re.compile(r'"(?:logprobs|snapshot|annotations|citations?|parsed|audio)": ?(?!null|\[\]|""| )')
_WORD = re.compile(r"\w+")
_SAMPLED = 3
"""Pieces of text that are enough to tell how a stream is read."""
_TELLING_WORDS = 3


@dataclass(frozen=True, slots=True)
class _Event:
    raw: str
    content: events.Content
    is_text: bool
    """Whether its text is a piece of the answer's."""


class Streamed(Held):
    """Plain text leaves in new items, cut where sentences end. An event leaves as it came, unless a cut reaches it."""

    def __init__(self) -> None:
        super().__init__()
        self._kind: type | None = None
        """`str` or `bytes`, or `object` for typed events."""
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._unread = ""
        self._grows, self._count = True, 0
        """Whether each item has begun with the one before, as when each is all the text so far."""
        self._last: Any = None
        self._is_plain = False
        self._separator: re.Pattern[str] | None = None
        self._events: list[_Event] = []
        self._channel: object = None
        self._sent = 0
        """Of plain text, the offset up to which it has left."""
        self._left: list[Any] = []
        self._others: list[Any] = []
        """All from the first item that is of another kind than those before it."""

    def add(self, item: Any) -> None:
        kind = str if isinstance(item, str) else bytes if isinstance(item, bytes) else object
        self._kind = self._kind or kind
        if self._others or kind is not self._kind:
            self._others.append(item)
        elif kind is object:
            self._add_event(item, _as_json(item))
        else:
            self._grows = self._grows and item.startswith(self._last or item[:0])
            self._last, self._count = item, self._count + bool(item)
            self._unread += item if kind is str else self._decoder.decode(item)
            self._read()

    def beside(self, upto: int) -> str | None:
        """Asks the reader of whole answers, about as few of the events as tell it all that they say."""
        if self._is_plain:
            return ""
        sample, known, texts = [], set[str](), 0
        for piece, event in zip(self.pieces, self._events, strict=True):
            if piece.start >= upto and texts >= _SAMPLED:
                break
            is_news = event.content.more not in known or (not event.is_text and event.content.more != "")
            if is_news or texts < _SAMPLED:
                sample.append(piece)
                known.add(event.content.more)
                texts += event.is_text
        said = "".join(self.text[piece.start : piece.end] for piece in sample).strip()
        reading = answers.read_stream([piece.item for piece in sample])
        if reading.gap or not reading.text.lstrip().startswith(said):
            return None
        beside = answers.without_tags(reading.text.replace(said, "", 1)).strip()
        return f"\n\n<aside>\n{beside}\n</aside>" if beside else ""

    def release(self, upto: int, removed: Sequence[Stretch], *, is_last: bool = False) -> list[Any]:
        if self._is_plain:
            kept, self._sent = markup.between(self.text, self._sent, upto, removed), max(upto, self._sent)
            return [self._encoded(kept)] if kept else []
        first, count = self.gone, self.count_before(upto)
        if is_last:  # The piece in which the last sound sentence ends may hold the start of the next.
            count = max([count, *(n + 1 for n in range(count, len(self.pieces)) if self.pieces[n].start < upto)])
            removed = [*removed, (upto, len(self.text))]
        for index in range(first, count):
            if (item := self._without(index, removed)) is None or self._repeats(index, item, removed):
                break
            self._left.append(item)
            self.gone += 1
        return self._left[first:]

    def edited_rest(self, removed: Sequence[Stretch]) -> list[Any] | None:
        if not self.open_text or self._unread.strip() or any(self.text[start:end] == "" for start, end in removed):
            return None
        if self._is_plain:
            return (
                [self._encoded(kept)]
                if (kept := markup.between(self.text, self._sent, len(self.text), removed))
                else []
            )
        whole, edited, rest = self.text, markup.without(self.text, removed), []
        for index in range(self.gone, len(self.pieces)):
            item, event = self._without(index, removed), self._events[index]
            if item is not None and not event.is_text:  # Many streams end with an event that has the whole text.
                item = self._with_whole(item, event, whole, edited)
            may_repeat = event.content.more or not event.is_text
            if item is None or (may_repeat and self._tells(item, removed, edited)):
                return None
            rest.append(item)
        reading = answers.read_stream([*self._left, *rest]).text
        return rest if "".join(reading.split()).startswith("".join(edited.split())) else None

    def rest(self, items: Sequence[Any]) -> list[Any]:
        if self._is_plain and self._is_cumulative and self._count >= _SAMPLED:
            return list(items)
        unread = self._unread + self._decoder.decode(b"", final=True)
        if self._is_plain:
            unread = self.text[self._sent :] + unread
        held = [piece.item for piece in self.pieces[self.gone :]]
        return [*held, *([self._encoded(unread)] if unread else []), *self._others]

    @property
    def open_text(self) -> str:
        return "" if self._others or self._is_cumulative else super().open_text

    @property
    def _is_cumulative(self) -> bool:
        return self._grows and self._count > 1

    def _read(self) -> None:
        if not self._is_plain and self._separator is None:
            opening = self._unread.lstrip()
            if opening.startswith(_FRAME_OPENINGS):
                self._separator = _FRAME_END
            elif _LINE_OPENING.match(opening):
                self._separator = _LINE_END
            else:
                self._is_plain = len(opening) > 2 and not any(name.startswith(opening) for name in _FRAME_OPENINGS)
        if self._is_plain:
            self.text, self._unread = self.text + self._unread, ""
        while self._separator and (end := self._separator.search(self._unread)):
            frame, self._unread = self._unread[: end.end()], self._unread[end.end() :]
            self._add_event(self._encoded(frame), frame)

    def _add_event(self, item: Any, raw: str) -> None:
        content = events.content(raw)
        said = content.text.text if content and content.text else ""
        if content and said and self._channel is None:
            self._channel = content.channel
        is_text = content is not None and bool(said) and content.channel == self._channel
        is_cumulative = bool(self.text.strip()) and said != self.text and said.startswith(self.text)
        if content is None or is_cumulative or (said and not is_text):
            self.bar()
        self._events.append(_Event(raw, content or events.Content(), is_text))
        self._keep(item, said if is_text else "")

    def _without(self, index: int, removed: Sequence[Stretch]) -> Any:
        """A piece's item without the removed text. None if it cannot be changed."""
        piece = self.pieces[index]
        event, cuts = self._events[index], markup.within(piece.start, piece.end, removed)
        if not cuts or event.content.text is None:
            return piece.item
        if _TIED_TO_WORDS.search(event.raw):
            return None
        kept = markup.between(self.text, piece.start, piece.end, removed)
        if self._kind is object:
            item = _replaced(piece.item, event.content.text.text, kept)
        elif event.raw[event.content.text.starts[0] - 1] == '"':
            item = self._encoded(markup.without(event.raw, [event.content.text.span(*cut) for cut in cuts]))
        else:  # A frame of plain text has a field for each of its lines.
            fields = [line for line in event.raw.splitlines() if line and not line.startswith("data:")]
            item = self._encoded("\n".join([*fields, *(f"data: {line}" for line in kept.split("\n")), "\n"]))
        now = events.content(_raw(item))
        return item if now and (now.text.text if now.text else "") == kept else None

    def _with_whole(self, item: Any, event: _Event, whole: str, edited: str) -> Any:
        if self._kind is object:
            return _replaced(item, whole, edited) if len(event.raw) > len(whole) else item
        raw = event.raw
        for is_ascii in (True, False):
            raw = raw.replace(json.dumps(whole, ensure_ascii=is_ascii), json.dumps(edited, ensure_ascii=is_ascii))
        return self._encoded(raw)

    def _repeats(self, index: int, item: Any, removed: Sequence[Stretch]) -> bool:
        has_more = bool(removed and self._events[index].content.more)
        return has_more and self._tells(item, removed, markup.without(self.text, removed))

    def _tells(self, item: Any, removed: Sequence[Stretch], kept: str) -> bool:
        """Whether an event has a run of words that only the removed text has."""
        content = events.content(raw := _raw(item))
        if content is not None:
            raw = f"{content.text.text if content.text else ''}\n{content.more}"
        for start, end in removed:
            cut = self.text[start:end]
            length = max(1, min(_TELLING_WORDS, len(_WORD.findall(cut))))
            if not (_runs(cut, length) - _runs(kept, length)).isdisjoint(_runs(raw, length)):
                return True
        return False

    def _encoded(self, text: str) -> str | bytes:
        return text.encode("utf-8", "surrogateescape") if self._kind is bytes else text


def _runs(text: str, length: int) -> set[tuple[str, ...]]:
    words = _WORD.findall(text)
    return {tuple(words[n : n + length]) for n in range(len(words) - length + 1)}


def _raw(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode("utf-8", "surrogateescape")
    return item if isinstance(item, str) else _as_json(item)


def _as_json(event: Any) -> str:
    is_model = hasattr(type(event), "model_dump")
    data = event.model_dump(exclude_none=True, warnings=False) if is_model else as_data(event)
    return json.dumps(data, ensure_ascii=False, default=str)


def _replaced(event: Any, old: str, new: str) -> Any:
    """A copy of a typed event, with another text in each field that holds that one."""
    changed = copy.deepcopy(event)
    for fields in _records(changed):
        for name, value in fields.items():
            if isinstance(value, str) and value == old and _holds_text(str(name)):
                fields[name] = new
    return changed


def _holds_text(name: str) -> bool:
    return spell_out(name).rpartition(" ")[2] in word_set("stream_text")


def _records(value: Any) -> Iterator[dict[Any, Any]]:
    fields = value if isinstance(value, dict | list | tuple) else getattr(value, "__dict__", None)
    if isinstance(fields, dict):
        yield fields
        fields = [item for name, item in fields.items() if not str(name).startswith("_")]
    for item in fields if isinstance(fields, list | tuple) else ():
        yield from _records(item)
