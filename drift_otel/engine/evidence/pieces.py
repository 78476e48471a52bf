"""A tool's result, cut into readable pieces: sentences, table rows, and records that keep their keys.

No key hides its value. What repeats the call's arguments is told from its content, in `echoes.py`.
"""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from drift_otel.engine.evidence import markup, wrapping
from drift_otel.engine.evidence.documents import Document, Outline, Page
from drift_otel.engine.evidence.frames import Frame
from drift_otel.text import dates, literals, sentences, tables
from drift_otel.text.lexicon import word_set
from drift_otel.text.literals import Node
from drift_otel.text.words import is_url, spell_out, terms

_EMBEDDED = re.compile(r"""(?:[^\n{\[]{0,60}[:= ])?(?=\[?\s{0,9}\{\s{0,40}["'][^"'\n]{1,60}["']\s?:)""")
_CJK_BREAK = re.compile(r"(?<=[\u3000-\u9fff，])\s+(?=[\u3040-\u9fff])")
_BROKEN_WORD = re.compile(r"([a-z]{2,20})-\r?\n\s*([a-z]{2,20})")
_LONGEST_VALUE = 160
_LONGEST_RECORD = 420
_LONGEST_QUOTE = 600
_DEEPEST_ESCAPING = 6


@dataclass(frozen=True, slots=True)
class Field:
    """A record's value under its key, or a row's cell under its header."""

    key: str
    value: str
    start: int
    end: int
    group: str = ""
    """The key of the inner object that it belongs to."""


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    frame: Frame
    start: int
    end: int
    document: Document
    fields: tuple[Field, ...] = ()
    holds_list: bool = False
    """Whether it is a record with a list in it, as the envelope around a search's hits is."""

    def quote(self, wanted: Collection[str] = ()) -> str:
        """The raw text. Of a record that is spread out, the field that has most of the wanted terms."""
        if self.end - self.start <= _LONGEST_QUOTE or not self.fields:
            return self.frame.raw(self.start, self.end)
        best = max(self.fields, key=lambda field: sum(term in wanted for term in terms(f"{field.key} {field.value}")))
        return self.frame.raw(best.start, min(best.end, best.start + _LONGEST_QUOTE))


def cut(text: str, addresses: Sequence[str] = ()) -> Iterator[Piece]:
    """`addresses` are those that the text was fetched from."""
    page = Page(addresses[0]) if len(addresses) == 1 else Page()
    return _cut(Frame(text), Document(page=page), addresses)


def record_text(fields: Sequence[Field]) -> str:
    parts = []
    for group, members in itertools.groupby(fields, lambda field: field.group):
        listed = [f"{field.key}: {field.value}" if field.key else field.value for field in members]
        parts += [f"{group} ({', '.join(listed)})"] if group else listed
    return "; ".join(parts)


def _cut(frame: Frame, document: Document, addresses: Sequence[str] = ()) -> Iterator[Piece]:
    text, position, table = frame.text, 0, None
    outline, joined = Outline(text, document, addresses), ""
    while position < len(text):
        start, end = position, _line_end(text, position)
        if (opening := _literal_at(frame, start)) is not None and (root := literals.parse(text, opening)).children:
            yield from _sentences(frame, text, start, opening, document)
            yield from _Records(frame).of(root, document)
            position = root.end
            continue
        line, following = text[start:end].strip(), text[end + 1 : _line_end(text, end + 1)].strip()
        position = end + 1
        if not line:
            table = table if table and table.resumes_with(following) else None
            continue
        row = table.row(line, following) if table else None
        if row is None:
            table, document = tables.opened_by(line, following), outline.place(line)
            row = table.row(line, "") if table and not any(table.headings) else None
        if row is not None:
            cells = [Field(markup.readable(key), markup.readable(cell), start, end) for key, cell in row]
            if cells := [field for cell in cells if cell.value for field in _readings(cell)]:
                yield Piece(record_text(cells), frame, start, end, document, tuple(cells))
            continue
        joined = joined or wrapping.unwrapped(text)
        end = end if table else _line_end(joined, start)
        position, tag_end = end + 1, start + markup.leading_tag(text[start:end])[0]
        if text.find("</", tag_end, end) < 0 or line.rpartition("</")[0].endswith((".", "!", "?", "。")):
            yield from _sentences(frame, joined, start, tag_end, document)
            start = tag_end
        yield from _sentences(frame, joined, start, end, document)


def _literal_at(frame: Frame, start: int) -> int | None:
    """Where JSON or a Python repr begins, on the line that begins at `start`."""
    if frame.depth >= _DEEPEST_ESCAPING:
        return None
    if start == 0 and literals.OPENING.match(frame.text[:200]):
        return 0
    embedded = _EMBEDDED.match(frame.text, start)
    return embedded.end() if embedded else None


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


def _sentences(frame: Frame, text: str, start: int, end: int, document: Document) -> Iterator[Piece]:
    """`text` is the frame's, with or without the breaks inside its sentences."""
    for first, last in sentences.spans(text[start:end]):
        first, last = start + first, start + last
        sentence = text[first:last]
        if sentence != frame.text[first:last]:
            sentence = _mended(sentence, frame.text, first)
        if readable := markup.readable(dates.with_unix_times(sentence)):
            yield Piece(readable, frame, first, last, document)


def _mended(sentence: str, text: str, start: int) -> str:
    """With the words that a line's end broke. A hyphen goes only if the text has the word without it."""
    for first, second in _BROKEN_WORD.findall(text, start, start + len(sentence)):
        is_one_word = text.find(first + second, max(0, start - 20_000), start + 20_000) >= 0
        whole = first + second if is_one_word else f"{first}-{second}"
        sentence = re.sub(rf"{first}-\s+{second}", whole, sentence)
    return _CJK_BREAK.sub("", sentence)


def _readings(field: Field) -> Iterator[Field]:
    """A field, and the date that it gives if it may be a Unix time."""
    yield field
    if dates.names_a_time(field.key):
        key, date = field.key, dates.of_unix_time(field.value)
    else:
        is_other = _identifies(field.key) or field.value.endswith("000000") or len(field.value) not in (10, 13)
        key, date = f"{field.key} as Unix time".strip(), "" if is_other else dates.of_unix_time(field.value)
    if date:
        yield replace(field, key=key, value=date)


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
        members = _members(node) if node.is_object else node.children if not name else [node]
        for child in members:
            self._gather(child, "", fields, others, is_alone=len(members) == 1)
        own, holds_list = _identified(node, fields, others, document, name), bool(fields) and _holds_list(node)
        for part in _parts(fields):
            start, end = min(field.start for field in part), max(field.end for field in part)
            yield Piece(record_text(part), self._frame, start, end, own, part, holds_list)
        for key, child in others:
            if child.value is None:
                yield from self.of(child, own, key or " ")
                continue
            if not child.is_string:  # A number or a constant, in a list of other things.
                yield Piece(child.value, self._frame, child.start, child.end, own)
                continue
            inner = Frame(child.value, self._frame, child.value_start, self._frame.depth + 1)
            page = own.page if own.url else replace(own.page)  # What one text says of itself is not true of the next.
            title = ", ".join(part for part in (own.title, key) if part)
            yield from _cut(inner, own if title == own.title and page is own.page else Document(title, page))

    def _gather(
        self, node: Node, group: str, fields: list[Field], others: list[tuple[str, Node]], *, is_alone: bool
    ) -> None:
        """A key such as "data" or "text" only wraps, unless its value is one of a record's short ones."""
        key = spell_out(node.key)
        label = "" if node.key.lower() in word_set("envelope_keys") else key
        if node.is_object:
            members = _members(node)
            for child in members:
                inner = " ".join(f"{group} {label}".split()[-5:])
                self._gather(child, inner, fields, others, is_alone=is_alone and len(members) == 1 and not label)
        elif node.value is None:
            short = [dates.spelled(child.value or "") for child in node.children if _is_short(child)]
            if len(short) == len(node.children) and sum(map(len, short)) <= _LONGEST_RECORD:
                listed = ", ".join(short) + (f" ({len(short)} items)" if len(short) > 1 else "")
                if short or label or (key and not is_alone):
                    fields.append(Field(label if is_alone else key, listed or "none", node.start, node.end, group))
                return
            if len(node.children) > 1:
                fields.append(Field(label, f"{len(node.children)} items", node.start, node.end, group))
            others += [(label, child) for child in node.children]
        elif not _is_short(node) or (node.is_string and (not key or (is_alone and not label))):
            others.append((f"{group} {label}".strip(), node))
        elif node.value:
            fields += _readings(Field(key, markup.readable(node.value) or node.value, node.start, node.end, group))


def _members(node: Node) -> list[Node]:
    """In order of their keys. Of a protocol's wrapping around a text, only what it wraps."""
    given = [child for child in node.children if child.is_string or child.value != literals.NULL]
    if _is_text_block(node):
        return [child for child in given if child.key == "text"]
    if any(child.children and all(map(_is_text_block, child.children)) for child in given):
        rest = [child for child in given if (spell_out(child.key), child.value) != ("is error", "no")]
        if all(child.value is None for child in rest):
            return rest
    return sorted(node.children, key=lambda child: (child.is_object, not _identifies(child.key), child.key))


def _is_text_block(node: Node) -> bool:
    """Whether it is {"type": "text", "text": ...}, with nothing else but nulls."""
    given = {child.key: child for child in node.children if child.is_string or child.value != literals.NULL}
    return given.keys() == {"type", "text"} and given["type"].value == "text"


def _holds_list(node: Node) -> bool:
    return any(_holds_list(child) if child.is_object else child.value is None for child in node.children)


def _identifies(key: str) -> bool:
    last = spell_out(key).rpartition(" ")[2]
    return last in word_set("identity_keys") or last in word_set("title_keys")


def _is_short(node: Node) -> bool:
    value = node.value
    if value is None or len(value) > _LONGEST_VALUE or "\n" in value.strip():
        return False
    return not literals.OPENING.match(value) and not (value[-1:] in ".!。" and len(value) > 30)


def _identified(
    node: Node, fields: list[Field], others: list[tuple[str, Node]], outer: Document, name: str
) -> Document:
    """A record's title says whose it is: its own name, or else its place in the record around it."""
    top = [field for field in fields if not field.group]
    title = next((field.value for field in top if field.key in word_set("title_keys")), "")
    title = title or next((f"{field.key} {field.value}" for field in top if _identifies(field.key)), "")
    place = " ".join(f"{outer.title} {name}".split()[-8:]) if name.strip() or not title else ""
    has_text = any(child.is_string for _, child in others)
    page = _page(node, fields, outer.page, has_text=has_text)
    return Document(", ".join(part for part in (place, title[:120]) if part), page)


def _page(node: Node, fields: list[Field], outer: Page, *, has_text: bool) -> Page:
    """A record is a page if it has an address, a number, or a text under a title. A person's name is no title."""
    foreign = {member.key for member in node.children if member.is_object and not _describes(member, node)}
    parts = [node, *(member for member in node.children if member.is_object and member.key not in foreign)]
    values = [(child.key.lower(), child.value) for part in parts for child in part.children if child.value]
    declared = [value.strip() for key, value in values if key in word_set("address_keys")]
    named = [value for value in declared if is_url(value, is_declared=True)]
    own = named or [child.value or "" for child in node.children if not outer.url and _may_be_address(child)]
    url = own[0] if own else outer.url
    numbers = (f.value for f in fields if not f.group and f.key.replace(" ", "_") in word_set("numbering_keys"))
    number = next((value for value in numbers if value.isdigit() and len(value) < 4), outer.number)
    keys = ("title", "headline", "name") if named and has_text else ("title", "headline")
    titles = [(f.key, f.value) for f in fields if f.group not in map(spell_out, foreign) or not f.group]
    titles += [(key, " ".join(markup.readable(value).split())) for key, value in values if key == "title"]
    is_page = has_text or own or declared
    title = next((value for wanted in keys for key, value in titles if key == wanted and is_page), "")
    if (url, number) == (outer.url, outer.number) and not title:
        return outer
    return Page(url, title or (outer.title if url == outer.url else ""), number)


def _describes(member: Node, record: Node) -> bool:
    """Whether an inner object is about the record's own page, or is all that the record has to say."""
    key = spell_out(member.key).replace(" ", "_")
    if key in word_set("page_keys") or key in word_set("envelope_keys"):
        return True
    return not any(child.is_string or child.children for child in record.children if child is not member)


def _may_be_address(child: Node) -> bool:
    return is_url(child.value or "") and word_set("other_page_words").isdisjoint(spell_out(child.key).split())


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
