"""A tool's result, cut into readable pieces: sentences, table rows and JSON fields.

Each piece remembers where it lies in the raw result, so its quote occurs there even under JSON's escapes.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from drift_otel.text import dates, sentences, tables
from drift_otel.text.lexicon import word_set
from drift_otel.text.words import URL, spell_out

_JSON_START = re.compile(r'\s*(?:\[\s*)*(?:\{\s*["}]|\[\s*["\]])')
_JSON_TOKEN = re.compile(r'\s*("(?:[^"\\]++|\\.)*+"|[{}\[\]:,]|-?\d[\d.eE+-]*|true|false|null)', re.DOTALL)
_ESCAPED = re.compile(r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\u[0-9a-f]{4}|\\.", re.IGNORECASE | re.DOTALL)
_HEADING = re.compile(r"(?:#{1,6} |(?:\(.{1,20}\) )?title: *)(.{2,120})$", re.IGNORECASE)
_LINK = re.compile(r"!?\[([^\[\]]{0,300})\]\([^()\s]{0,2000}\)")
_TAG = re.compile(r"""</?[a-z][a-z0-9]{0,9}(?: +[\w:-]+="[^"<>]{0,500}"){0,20} */?>""")
_DESCRIPTION = re.compile(r' (?:alt|content)="([^"]*)"')
_RANK = re.compile(r"\w*(?:score|distance|similarity|relevance) -?\d+\.\d{5,}", re.IGNORECASE)
_FIGURES = re.compile(r"\d, [\d.]+, [\d.]+[)\]]|^\[[(\[].{0,200}\d.{0,200}[)\]], [(\[]")
_SCALARS = {"true": "yes", "false": "no", "null": "unknown"}
_DEEPEST = 8
"""Keys above this many levels no longer help to name a field."""


@dataclass(frozen=True, slots=True)
class Frame:
    """A text, and where it lies in the text that it was decoded from."""

    text: str
    outer: "Frame | None" = None
    start: int = 0

    def raw(self, start: int, end: int) -> str:
        if self.outer is None:
            return self.text[start:end]
        return self.outer.raw(self._offset(self.outer, start), self._offset(self.outer, end))

    def _offset(self, outer: "Frame", decoded: int) -> int:
        position = self.start + decoded
        for escape in _ESCAPED.finditer(outer.text, self.start):
            if escape.start() >= position:
                break
            position += len(escape.group()) - 1
        return position


@dataclass(frozen=True, slots=True)
class Field:
    keys: tuple[str, ...]
    value: str | bool | None

    @property
    def is_flag(self) -> bool:
        """Whether it says if something is there at all, as `"wifi": false` and `"wifi": "free"` do."""
        value = self.value
        return bool(self.keys and self.keys[-1]) and (
            not isinstance(value, str) or (value.isalpha() and value.islower())
        )


@dataclass(slots=True)
class Document:
    """A page, a search hit or a JSON record: pieces that share a subject."""

    title: str = ""
    url: str = ""


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    frame: Frame
    start: int
    end: int
    document: Document
    field: Field | None = None
    cells: tuple[tuple[str, str], ...] = ()
    """For a table's row, each cell under its heading."""

    @property
    def quote(self) -> str:
        return self.frame.raw(self.start, self.end)

    @property
    def is_datum(self) -> bool:
        """Whether it is a row, a run of figures, or a field that holds a figure other than a search hit's place."""
        if self.field is None or not self.field.keys:
            return bool(self.cells or _FIGURES.search(self.text))
        return str(self.field.value)[0].isdigit() and word_set("ordering_keys").isdisjoint(self.field.keys[-1].split())


@dataclass(slots=True)
class _Level:
    is_object: bool
    document: Document
    keys: tuple[str, ...]
    skipped: bool
    key: str | None = None
    key_start: int = 0


def cut(text: str) -> Iterator[Piece]:
    return _cut(Frame(text), Document())


def _cut(frame: Frame, document: Document) -> Iterator[Piece]:
    return _json(frame, document) if _JSON_START.match(frame.text[:200]) else _prose(frame, document, 0)


def _prose(frame: Frame, document: Document, offset: int) -> Iterator[Piece]:
    table = None
    lines = frame.text[offset:].split("\n")
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        start, offset = offset, offset + len(line) + 1
        line_text = line.strip()
        if table and (row := table.row(line_text)) is not None:
            cells = tuple((_readable(name), _readable(cell)) for name, cell in row)
            if text := "; ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell):
                yield Piece(text, frame, start, start + len(line.rstrip()), document, cells=cells)
            continue
        table = tables.opened_by(line_text, following.strip())
        if heading := _HEADING.match(line_text):
            document.title = document.title or _readable(heading[1])
        elif number == 0 and len(line_text) < 100 < len(frame.text) and line_text[-1:] not in ".!?:。":
            document.title = document.title or line_text.strip('"')
        for first, last in sentences.spans(line):
            if readable := _readable(line[first:last]):
                yield Piece(readable, frame, start + first, start + last, document)


def _readable(text: str) -> str:
    text = _LINK.sub(r"\1", text) if "](" in text else text
    text = " ".join(_TAG.sub(_described, text).split()) if "<" in text else text
    return dates.spelled(text).replace("**", "").replace('""', '"').strip("#*- \t")


def _described(tag: re.Match[str]) -> str:
    return f" {' '.join(_DESCRIPTION.findall(tag.group()))} "


def _json(frame: Frame, document: Document) -> Iterator[Piece]:
    """Reads token by token, so a result that was cut short gives all that it holds, and depth costs no stack."""
    stack = [_Level(False, document, (), False)]
    position = 0
    while token := _JSON_TOKEN.match(frame.text, position):
        raw, level = token[1], stack[-1]
        try:
            value = json.loads(raw, strict=False) if raw[0] == '"' else raw
        except ValueError:
            break
        position = token.end()
        keys = (*level.keys[-_DEEPEST:], level.key) if level.key else level.keys
        if raw in "{[":
            own = Document() if raw == "{" and not level.is_object and len(stack) > 1 else level.document
            stack.append(_Level(raw == "{", own, keys, level.skipped or _unwanted(level.key)))
        elif raw in "}]":
            if len(stack) > 1:
                stack.pop()
        elif raw == ",":
            level.key = None
        elif raw == ":":
            continue
        elif level.is_object and level.key is None:
            level.key, level.key_start = value, token.start(1)
        elif not (level.skipped or _unwanted(level.key)):
            yield from _leaf(frame, token, value, keys, level)
    yield from _prose(frame, stack[-1].document, position)


def _unwanted(key: str | None) -> bool:
    """Whether a key holds the request, repeated, or the call's own bookkeeping."""
    return key is not None and (key.lower() in word_set("echo_keys") or key.lower() in word_set("bookkeeping_keys"))


def _leaf(frame: Frame, token: re.Match[str], value: str, keys: tuple[str, ...], level: _Level) -> Iterator[Piece]:
    raw, document = token[1], level.document
    names = tuple(spell_out(key) for key in keys if key.lower() not in word_set("envelope_keys"))
    if raw[0] == '"':
        if URL.fullmatch(value):
            document.url = document.url or value
        if level.key and level.key.lower() in word_set("title_keys"):
            document.title = document.title or value[:120]
        if not names or len(value) > 120 or "\n" in value or (value[-1:] in ".!。" and len(value) > 30):
            yield from _cut(Frame(value, frame, token.start(1) + 1), document)
            return
    if value and not (level.key and _RANK.fullmatch(f"{level.key} {raw}")):
        shown = dates.spelled(value) if raw[0] == '"' else _SCALARS.get(raw, raw)
        typed = (
            None
            if raw == "null"
            else {"yes": True, "true": True, "no": False, "false": False}.get(shown.lower(), shown)
        )
        start = level.key_start if level.is_object else token.start(1)
        text = f"{' '.join(names[-2:])}: {shown}" if names else shown
        yield Piece(text, frame, start, token.end(), document, Field(names, typed))
