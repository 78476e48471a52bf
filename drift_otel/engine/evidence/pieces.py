"""A tool's result, cut into readable pieces: sentences, table rows, and records that keep their keys.

Each piece remembers where it lies in the raw result, so its quote occurs there even under JSON's escapes.
"""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser

from drift_otel.text import dates, literals, sentences, tables
from drift_otel.text.lexicon import word_set
from drift_otel.text.literals import Node
from drift_otel.text.words import URL, spell_out, terms

_HEADING = re.compile(r"(?:#{1,6} |(?:\(.{1,20}\) )?title: *)(.{2,120})$", re.IGNORECASE)
_NUMBERED = re.compile(
    r"\[(\d{1,3})\]|(\d{1,3})\. (?=.{0,30}\[)"
    r"""|<?(?:doc(?:ument)?|passage|source|result) ?(?:#|(?:id|index)=["']?)?(\d{1,3})\b""",
    re.IGNORECASE,
)
_TITLE = re.compile(r".{0,30}?(?:\(title: ((?:[^()]|\([^()]*\)){2,120})\)|\[([^\[\]]{4,160})\])", re.IGNORECASE)
_EMBEDDED = re.compile(r"""(?:[^\n{\[]{0,60}[:=] ?)?(?=\[?\s{0,9}\{\s{0,40}["'][^"'\n]{1,60}["']\s?:)""")
_LINK = re.compile(r"!?\[([^\[\]]{0,300})\]\((?:https?://|/|#)[^()\s]{0,2000}\)")
_TAG = re.compile(r"""</?[a-z][a-z0-9]{0,9}(?: +[\w:-]+="[^"<>]{0,500}"){0,20} */?>""")
_DESCRIPTION = re.compile(r' (?:alt|content)="([^"]*)"')
_HIDDEN = re.compile(r"<(script|style)\b[^>]{0,500}>(?:[^<]++|<(?!/\1))*+", re.IGNORECASE)
_RANK = re.compile(r"\w*(?:score|distance|similarity|relevance) -?\d+\.\d{5,}", re.IGNORECASE)
_LONGEST_VALUE = 160
_LONGEST_RECORD = 420
_LONGEST_QUOTE = 600
_DEEPEST_ESCAPING = 6


@dataclass(frozen=True, slots=True)
class Frame:
    """A text, and where it lies in the text that it was decoded from."""

    text: str
    outer: "Frame | None" = None
    start: int = 0
    depth: int = 0

    def raw(self, start: int, end: int) -> str:
        if self.outer is None:
            return self.text[start:end]
        return self.outer.raw(self._offset(self.outer, start), self._offset(self.outer, end))

    def _offset(self, outer: "Frame", decoded: int) -> int:
        position = self.start + decoded
        for escape in literals.ESCAPE.finditer(outer.text, self.start):
            if escape.start() >= position:
                break
            position += len(escape.group()) - 1
        return position


@dataclass(frozen=True, slots=True)
class Field:
    """A record's value under its key, or a row's cell under its header."""

    key: str
    value: str
    start: int
    end: int
    group: str = ""
    """The key of the inner object that it belongs to."""


@dataclass(slots=True, eq=False)
class Document:
    """A page, a search hit or a record: pieces that share a subject."""

    title: str = ""
    url: str = ""
    number: str = ""
    """What the result numbers it, and so what an answer's [n] may mean."""


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    frame: Frame
    start: int
    end: int
    document: Document
    fields: tuple[Field, ...] = ()

    def quote(self, wanted: Collection[str] = ()) -> str:
        """The raw text. Of a record that is spread out, the field that has most of the wanted terms."""
        if self.end - self.start <= _LONGEST_QUOTE or not self.fields:
            return self.frame.raw(self.start, self.end)
        best = max(self.fields, key=lambda field: sum(term in wanted for term in terms(f"{field.key} {field.value}")))
        return self.frame.raw(best.start, min(best.end, best.start + _LONGEST_QUOTE))


def cut(text: str) -> Iterator[Piece]:
    return _cut(Frame(text), Document())


def record_text(fields: Sequence[Field]) -> str:
    parts = []
    for group, members in itertools.groupby(fields, lambda field: field.group):
        listed = [f"{field.key}: {field.value}" if field.key else field.value for field in members]
        parts += [f"{group} ({', '.join(listed)})"] if group else listed
    return "; ".join(parts)


def _cut(frame: Frame, document: Document) -> Iterator[Piece]:
    text, position, table = frame.text, 0, None
    if "<s" in text:
        text = _HIDDEN.sub(lambda hidden: " " * len(hidden.group()), text)
    while position < len(text):
        start, end = position, _line_end(text, position)
        line = text[start:end].strip()
        embedded = _EMBEDDED.match(text, start) if frame.depth < _DEEPEST_ESCAPING else None
        if embedded or (start == 0 and frame.depth < _DEEPEST_ESCAPING and literals.OPENING.match(text[:200])):
            root = literals.parse(frame.text, opening := embedded.end() if embedded else 0)
            if root.children:
                yield from _sentences(frame, text, start, opening, document)
                yield from _Records(frame).of(root, document)
                position = root.end
                continue
        position = end + 1
        if table and (row := table.row(line)) is not None:
            cells = [Field(_readable(key), _readable(cell), start, end) for key, cell in row]
            if cells := [cell for cell in cells if cell.value]:
                yield Piece(record_text(cells), frame, start, end, document, tuple(cells))
        elif line:
            table = tables.opened_by(line, text[position : _line_end(text, position)].strip())
            document = _document(line, document, opens=start == 0 and len(line) < 100 < len(text))
            yield from _sentences(frame, text, start, end, document)
        else:
            table = None


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


def _document(line: str, current: Document, *, opens: bool) -> Document:
    """The document that a line belongs to. A numbered hit or a heading begins a new one."""
    if numbered := _NUMBERED.match(line):
        title, address = _TITLE.match(line, numbered.end()), URL.search(line, 0, 600)
        name = title[1] or title[2] if title else ""
        return Document(name, address.group() if address else "", numbered[numbered.lastindex or 0])
    if heading := _HEADING.match(line):
        return Document(_readable(heading[1]), current.url, current.number)
    if opens and line[-1:] not in ".!?:。":
        current.title = current.title or line.strip('"')
    return current


def _sentences(frame: Frame, text: str, start: int, end: int, document: Document) -> Iterator[Piece]:
    for first, last in sentences.spans(text[start:end]):
        if readable := _readable(text[start + first : start + last]):
            yield Piece(readable, frame, start + first, start + last, document)


def _readable(text: str) -> str:
    text = _LINK.sub(r"\1", text) if "](" in text else text
    if ("<" in text and _TAG.search(text)) or ("&" in text and ";" in text):
        page = LexborHTMLParser(text.replace("<", " <"))
        described = _DESCRIPTION.findall(text)
        text = " ".join([*(page.root.text() if page.root else "").split(), *described])
    return re.sub(r"^(?:[#*\s]|-(?!\d))+", "", dates.spelled(text).replace("**", "").replace('""', '"')).rstrip("#* \t")


class _Records:
    """An object's short values, with those of its inner objects, are one record. Keys are sorted, so their order
    never matters. Long strings are cut as texts of their own, and each object in a list is a record of its own.
    """

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    def of(self, node: Node, document: Document, name: str = "") -> Iterator[Piece]:
        if not node.is_object and len(node.children) == 1 and node.children[0].is_object:
            node = node.children[0]
        fields: list[Field] = []
        others: list[tuple[str, Node]] = []
        for child in _sorted(node) if node.is_object else node.children if not name else [node]:
            self._gather(child, "", fields, others)
        own = _identified(node, fields, document, name)
        for part in _parts(fields):
            start, end = min(field.start for field in part), max(field.end for field in part)
            yield Piece(record_text(part), self._frame, start, end, own, part)
        for key, child in others:
            if child.value is None:
                yield from self.of(child, own, key or " ")
            else:
                inner = Frame(child.value, self._frame, child.value_start, self._frame.depth + 1)
                yield from _cut(inner, own)

    def _gather(self, node: Node, group: str, fields: list[Field], others: list[tuple[str, Node]]) -> None:
        lowered = node.key.lower()
        if lowered in word_set("echo_keys") or lowered in word_set("bookkeeping_keys"):
            return
        key = "" if lowered in word_set("envelope_keys") else spell_out(node.key)
        if node.is_object:
            for child in _sorted(node):
                self._gather(child, " ".join(f"{group} {key}".split()[-5:]), fields, others)
        elif node.value is None:
            short = [dates.spelled(child.value or "") for child in node.children if _is_short(child)]
            if len(short) == len(node.children) and sum(map(len, short)) <= _LONGEST_RECORD:
                listed = ", ".join(short) + (f" ({len(short)} items)" if len(short) > 1 else "")
                if key or short:
                    fields.append(Field(key, listed or "none", node.start, node.end, group))
                return
            if len(node.children) > 1:
                fields.append(Field(key, f"{len(node.children)} items", node.start, node.end, group))
            others += [(key, child) for child in node.children]
        elif not _is_short(node) or (not key and node.is_string):
            others.append((key, node))
        elif node.value and (lowered, node.value) != ("type", "text") and not _RANK.fullmatch(f"{key} {node.value}"):
            fields.append(Field(key, _readable(node.value), node.start, node.end, group))


def _sorted(node: Node) -> list[Node]:
    return sorted(node.children, key=lambda child: (child.is_object, not _identifies(child.key), child.key))


def _identifies(key: str) -> bool:
    last = spell_out(key).rpartition(" ")[2]
    return last in word_set("identity_keys") or last in word_set("title_keys")


def _is_short(node: Node) -> bool:
    value = node.value
    if value is None or len(value) > _LONGEST_VALUE or "\n" in value.strip():
        return False
    return not literals.OPENING.match(value) and not (value[-1:] in ".!。" and len(value) > 30)


def _identified(node: Node, fields: list[Field], outer: Document, name: str) -> Document:
    """A record's title says whose it is: its own name, or else its place in the record around it."""
    top = [field for field in fields if not field.group]
    title = next((field.value for field in top if field.key in word_set("title_keys")), "")
    title = title or next((f"{field.key} {field.value}" for field in top if _identifies(field.key)), "")
    url = next((child.value for child in node.children if child.value and URL.fullmatch(child.value)), outer.url)
    numbers = (field.value for field in top if field.key.replace(" ", "_") in word_set("numbering_keys"))
    number = next((value for value in numbers if value.isdigit() and len(value) < 4), outer.number)
    place = " ".join(f"{outer.title} {name}".split()[-8:]) if name.strip() or not title else ""
    return Document(", ".join(part for part in (place, title[:120]) if part), url, number)


def _parts(fields: list[Field]) -> Iterator[tuple[Field, ...]]:
    part: list[Field] = []
    size = 0
    for field in fields:
        length = len(field.key) + len(field.value) + 4
        is_inside_group = bool(part and field.group) and field.group == part[-1].group
        if part and size + length > _LONGEST_RECORD * (1.3 if is_inside_group else 1):
            yield tuple(part)
            part, size = [], 0
        part.append(field)
        size += length
    if part:
        yield tuple(part)
