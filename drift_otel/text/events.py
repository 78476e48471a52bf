"""An answer that was streamed, as server-sent events or as a run of JSON events, put together as the user sees it."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from drift_otel.text import literals, typed
from drift_otel.text.lexicon import pattern, word_set
from drift_otel.text.literals import Node
from drift_otel.text.typed import Located
from drift_otel.text.words import has_cjk, spell_out

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_FRAME_LINE = re.compile(r"(?:(?P<name>data|event|id|retry|)|(?P<code>[0-9a-z])(?=:[\"{\[])): ?(?P<value>[^\r\n]*)\s*")
_COMMENT = re.compile(r"(?<![^\r\n]):[ \t]*(\S[^\r\n]*)")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_TORN = re.compile(r"\A \S|\S \Z|\A \Z")
"""One space at an end, which a whole value does not have, even if it is padded."""


@dataclass(slots=True)
class Stream:
    texts: list[Located] = field(default_factory=list)
    """What the user reads: one text for each choice, or for each kind of event that carries some."""
    asides: list[Located] = field(default_factory=list)
    """Text that comes beside it, such as reasoning and reports of progress."""
    fields: list[tuple[str, Node]] = field(default_factory=list)
    """The events' other values, by key, but for those that only steer the stream."""


@dataclass(frozen=True, slots=True)
class _Event:
    name: str
    data: Node | Located


@dataclass(frozen=True, slots=True)
class Content:
    """What one event says."""

    text: Located | None = None
    channel: tuple[str, str, str] | None = None
    """The same for all the pieces of one text."""
    more: str = ""
    """Its other values, but for those that only steer the stream."""


def content(raw: str) -> Content | None:
    """Of one frame or one JSON object. None if it is neither."""
    objects = [_Event("", node) for node in typed.roots(raw) if node.is_object]
    said = _content_of(raw, objects or _frames(raw))
    if said is None or objects:
        return said
    beside = [said.more, *(comment.text for comment in _comments(raw))]
    return replace(said, more="\n".join(filter(None, beside)))


def _content_of(raw: str, found: list[_Event]) -> Content | None:
    if not found:
        is_empty = all(_FRAME_LINE.fullmatch(line) for line in raw.splitlines() if line.strip())
        return Content() if is_empty else None
    if all(isinstance(event.data, Located) for event in found):
        text = Located.joined([event.data for event in found if isinstance(event.data, Located)])
        is_aside = pattern("stream_aside").search(found[0].name)
        return Content(more=text.text) if is_aside else Content(text, (found[0].name, "", ""))
    if len(found) > 1 or isinstance(found[0].data, Located):
        return None
    kind, piece, more = f"{found[0].name} {_kind(found[0].data)}", Content(), []
    for path, number, node in _leaves(found[0].data):
        keys = " ".join(path)
        is_words = node.is_string and _names_text(path)
        is_text = is_words and not pattern("stream_aside").search(f"{kind} {keys}")
        if node.value and is_text and piece.text is None:
            piece = Content(Located.string(raw, node), (kind, keys, number))
        elif node.value and is_text:
            return None
        elif node.value and (is_words or not _only_steers(path, node)):
            more.append(node.value)
    return Content(piece.text, piece.channel, "\n".join(more))


def is_torn(text: str) -> bool:
    """Whether it begins or ends between two words, as a piece of a longer text does."""
    return _TORN.search(text) is not None


def labels(raw: str) -> list[str] | None:
    """An event's values by key, but for those that only steer the stream. None if it is no event, or has words."""
    found = typed.roots(raw)
    if len(found) != 1 or not found[0].is_object:
        return None
    said = [(path, node) for path, _, node in _leaves(found[0]) if node.value and not _only_steers(path, node)]
    if any(_names_text(path) or " " in (node.value or "") or has_cjk(node.value or "") for path, node in said):
        return None
    return [f"{path[-1]}: {node.value}" for path, node in said]


def is_stream(raw: str) -> bool:
    return read(raw) is not None


def text_of(raw: str) -> str:
    """What the user will see, then whatever else the events say, in `<aside>` tags. Other text stays as it is."""
    if (stream := read(raw)) is None:
        return raw
    shown = [text.text for text in stream.texts]
    lines = [f"{key}: {node.value}" for key, node in stream.fields]
    if not shown:
        return "\n".join(f"- {line}" for line in [*(aside.text for aside in stream.asides), *lines])
    if beside := [*(aside.text for aside in stream.asides), *dict.fromkeys(lines)]:
        shown.append("<aside>\n" + "\n\n".join(beside) + "\n</aside>")
    return "\n\n".join(shown)


def read(raw: str) -> Stream | None:
    events = _frames(raw) or _objects(raw)
    if not events:
        return None
    stream = Stream()
    channels: defaultdict[tuple[str, str, str], list[Located]] = defaultdict(list)
    torn = _torn_paths([event.data for event in events if isinstance(event.data, Node)])
    for event in events:
        if isinstance(event.data, Located):
            channels[event.name, "", ""].append(event.data)
            continue
        kind = f"{event.name} {_kind(event.data)}"
        for path, number, node in _leaves(event.data):
            if node.is_string and (path in torn or _names_text(path)):
                channels[kind, " ".join(path), number].append(Located.string(raw, node))
            elif node.value and not _only_steers(path, node):
                stream.fields.append((path[-1] if path else "", node))
    for (kind, keys, _), pieces in channels.items():
        _add_channel(stream, pieces, is_aside=pattern("stream_aside").search(f"{kind} {keys}") is not None)
    stream.asides += _comments(raw)
    return stream


def _comments(raw: str) -> list[Located]:
    """A browser drops a stream's comment lines, but the caller gets them. A heartbeat says nothing."""
    found = (Located.between(raw, *comment.span(1)) for comment in _COMMENT.finditer(raw))
    return [comment for comment in found if not pattern("heartbeat").fullmatch(comment.text)]


def _add_channel(stream: Stream, pieces: list[Located], *, is_aside: bool) -> None:
    """Some streams send all the text so far each time, and many repeat the whole of it at the end."""
    pieces = [piece for piece in pieces if piece.text]
    grows = len(pieces) > 2 and all(b.text.startswith(a.text) for a, b in itertools.pairwise(pieces))
    whole = pieces[-1] if grows and pieces[0].text != pieces[-1].text else Located.joined(pieces)
    if not whole.text.strip() or any(whole.text.strip() == text.text.strip() for text in stream.texts):
        return
    if not is_aside:
        stream.texts.append(whole)
    elif all(piece.text == piece.text.strip() and " " in piece.text for piece in pieces):  # Each is a whole message.
        stream.asides += pieces
    elif not pattern("progress").fullmatch(whole.text):
        stream.asides.append(whole)


def _frames(raw: str) -> list[_Event]:
    """Server-sent events, or lines such as `0:"text"`."""
    events: list[_Event] = []
    name = ""
    lines: list[tuple[int, int]] = []
    for line in _LINE.finditer(raw):
        if not line.group().strip():
            events += _dispatched(raw, name, lines)
            name, lines = "", []
        elif not (frame := _FRAME_LINE.fullmatch(raw, *line.span())):
            return []
        elif frame["name"] in ("event", "id", "retry") and " " in frame["value"].strip():
            return []  # A label in a text, as in "event: the spring fair".
        elif frame["code"]:
            events += _dispatched(raw, "" if frame["code"] == "0" else "status", [frame.span("value")])
        elif frame["name"] == "event":
            name = frame["value"]
        elif frame["name"] == "data":
            lines.append(frame.span("value"))
    events += _dispatched(raw, name, lines)
    is_one_plain_line = len(events) == 1 and isinstance(events[0].data, Located) and "\n" not in raw
    return [] if is_one_plain_line else events


def _dispatched(raw: str, name: str, lines: list[tuple[int, int]]) -> Iterator[_Event]:
    for index, (start, end) in enumerate(lines):
        data = raw[start:end]
        if data == "[DONE]":
            continue
        if _JSON_STRING.fullmatch(data):
            yield _Event(name, Located.string(raw, _parsed(raw, start, end)))
        elif data.startswith(("{", "[")) and typed.roots(data):
            yield _Event(name, _parsed(raw, start, end))
        else:  # The line break between two lines of data is part of the text.
            pieces = [Located.between(raw, start, end)]
            if index + 1 < len(lines):
                pieces.append(Located("\n", [end], [end + 1]))
            yield _Event(name, Located.joined(pieces))


def _parsed(raw: str, start: int, end: int) -> Node:
    """The value that lies between two offsets, with its offsets in the whole text."""
    value = literals.parse(raw[start:end]).children[0]
    pending = [value]
    while pending:
        node = pending.pop()
        node.start, node.end, node.value_start = node.start + start, node.end + start, node.value_start + start
        pending += node.children
    return value


def _objects(raw: str) -> list[_Event]:
    """JSON objects in a row or in a list. They are events, and not records, if they carry pieces of a text."""
    found = typed.roots(raw)
    if len(found) == 1 and not found[0].is_object:
        found = found[0].children
    if len(found) < 2:
        return []
    if not all(node.is_object for node in found):
        return _pairs(raw, found)
    has_pieces = any(map(_carries_text, found)) or (_torn_paths(found) and _has_one_changing_value(found))
    return [_Event("", node) for node in found] if has_pieces else []


def _pairs(raw: str, found: list[Node]) -> list[_Event]:
    """Events that are each a kind and a value, such as `["token", " the"]`."""
    if not all(not node.is_object and len(node.children) == 2 and node.children[0].is_string for node in found):
        return []
    pairs = [(spell_out(node.children[0].value or ""), node.children[1]) for node in found]
    kinds = Counter(kind for kind, value in pairs if value.is_string and is_torn(value.value or ""))
    if max(kinds.values(), default=0) < 2 or not all(value.is_string or value.children for _, value in pairs):
        return []
    return [_Event(kind, Located.string(raw, value) if value.is_string else value) for kind, value in pairs]


def _torn_paths(events: list[Node]) -> set[tuple[str, ...]]:
    """The keys that hold pieces of a text, whatever they are called: several begin or end between two words."""
    strings = ((path, node) for event in events for path, _, node in _leaves(event) if node.is_string)
    counts = Counter(path for path, node in strings if path and is_torn(node.value or ""))
    return {path for path, count in counts.items() if count > 1}


def _has_one_changing_value(events: list[Node]) -> bool:
    """In each event. A label that they all share, such as who is speaking, makes no record of them."""
    said = [
        {(path, node.value) for path, _, node in _leaves(event) if not _only_steers(path, node)} for event in events
    ]
    shared = set.intersection(*filter(None, said)) if any(said) else set()
    return all(len(values - shared) <= 1 for values in said)


def _names_text(path: tuple[str, ...]) -> bool:
    return bool(path) and path[-1].rpartition(" ")[2] in word_set("stream_text")


def _carries_text(event: Node) -> bool:
    texts = [path for path, _, node in _leaves(event) if node.is_string and _names_text(path)]
    is_all_it_holds = len(texts) == 1 and len(event.children) == 1 and (event.children[0].value or "").endswith(" ")
    return is_all_it_holds or any(pattern("stream_piece").search(f"{_kind(event)}: {' '.join(p)}") for p in texts)


def _kind(event: Node) -> str:
    return " ".join(spell_out(child.value or "") for child in event.children if child.key in ("type", "event", "kind"))


def _leaves(node: Node, path: tuple[str, ...] = (), number: str = "") -> Iterator[tuple[tuple[str, ...], str, Node]]:
    """Each value with the keys that lead to it, and the number of the choice that it belongs to."""
    if path[-1:] == ("choices",):
        number = next((child.value or "" for child in node.children if child.key == "index"), number)
    for child in node.children:
        keys = (*path, spell_out(child.key)) if node.is_object else path
        if child.value is None:
            yield from _leaves(child, keys, number)
        else:
            yield keys, number, child


def _only_steers(path: tuple[str, ...], node: Node) -> bool:
    """A null, or a single word or number that the protocol needs and the user is never shown."""
    value = node.value or ""
    if " " in value.strip():
        return False
    is_null = not node.is_string and value == "unknown"
    return is_null or bool(pattern("stream_control").search("/".join(path)) or pattern("progress").fullmatch(value))
