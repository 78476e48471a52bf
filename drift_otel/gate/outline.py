"""Where each sentence of a Markdown text stands, and which earlier sentences it stands under."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from markdown_it import MarkdownIt

from drift_otel.gate.markup import Stretch
from drift_otel.text.lexicon import pattern
from drift_otel.text.markdown import plain
from drift_otel.text.words import has_cjk

Kind = Literal["heading", "paragraph", "header", "row", "fence", "code"]

_BLOCKS = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "code", "reference"])
_LINE_BREAK = re.compile(r"\r\n?|\n")
_NUMBERING = re.compile(r"^(?:\d{1,3}(?:\.\d{1,2})*[.)]|•) +")
_REFERENCE_MARK = re.compile(r"\s?[\[【]\^?\d{1,3}(?:, ?\d{1,3})*[\]】]")
_EMPHASISED = re.compile(r"\W{0,4}?(\*\*|__)(?:(?!\1).)+\1(?: ?\([^()]*\))?\W{0,3}")
_FIELD = re.compile(r"([^:：.]{1,40})(?:: |：)(.+)")
_FULL_STOP = re.compile(r"[.!。！][\"'”’)\]]*$")

_PARENT_LABEL, _LABEL, _MINOR_LABEL = 7, 8, 9
"""The levels of lines that act as headings, below Markdown's own six."""
_LONGEST_LABEL = 12
_LONGEST_FRAGMENT = 4
_DATA_FENCES = ("", "text", "txt", "markdown", "md", "csv", "tsv")


@dataclass(frozen=True, slots=True)
class Item:
    list_id: int
    position: int
    is_numbered: bool


@dataclass(frozen=True, slots=True)
class Block:
    """A heading, a paragraph, a table's row, or a fence of data or of code."""

    line: int
    kind: Kind
    outer: int
    """The first line of the outermost block around it, such as its list or its table."""
    is_quoted: bool = False
    level: int = 0
    items: tuple[Item, ...] = ()
    """The list items that it lies in, outermost first."""

    @property
    def is_plain(self) -> bool:
        return self.kind == "paragraph" and not self.items and not self.is_quoted


@dataclass(eq=False, slots=True)
class Placed:
    """A sentence in its place."""

    start: int
    end: int
    raw: str
    text: str
    """Without markup, numbering and reference marks."""
    line: int
    block: Block
    under: list["Placed"] = field(default_factory=list)
    """The headings, lead-ins, header and parent items that say what it is about."""
    after: list["Placed"] = field(default_factory=list)
    """The sentences that say what it is about unless it names its own subject."""

    @property
    def leads_in(self) -> bool:
        return self.text.endswith((":", "："))

    @property
    def is_labelled(self) -> bool:
        return _FIELD.fullmatch(self.text) is not None or self.raw.lstrip("0123456789.) ").startswith(("**", "__"))


def read(text: str, sentences: Sequence[Stretch]) -> list[Placed]:
    line_starts = [0, *(line_break.end() for line_break in _LINE_BREAK.finditer(text))]
    blocks = [Block(-1, "paragraph", -1), *_blocks(text)]
    block_lines = [block.line for block in blocks]
    placed = []
    for start, end in sentences:
        line, raw = bisect_right(line_starts, start) - 1, text[start:end]
        words = plain(_REFERENCE_MARK.sub("", _NUMBERING.sub("", raw))).strip("| ")
        placed.append(Placed(start, end, raw, words, line, blocks[bisect_right(block_lines, line) - 1]))
    for link in (_under_headings, _under_lead_ins, _within_items, _within_tables, _within_fences, _within_records):
        link(placed)
    return placed


def _blocks(text: str) -> Iterator[Block]:
    items: list[Item] = []
    lists: list[Item] = []
    outer = quotes = 0
    tokens = _BLOCKS.parse(text)
    for index, token in enumerate(tokens):
        line = token.map[0] if token.map else 0
        if token.level == 0 and token.map:
            outer = line
        if token.type.endswith("list_open"):
            lists.append(Item(index, 0, token.type == "ordered_list_open"))
        elif token.type.endswith("list_close"):
            lists.pop()
        elif token.type == "list_item_open":
            lists[-1] = Item(lists[-1].list_id, lists[-1].position + 1, lists[-1].is_numbered)
            items.append(lists[-1])
        elif token.type == "list_item_close":
            items.pop()
        elif token.tag == "blockquote":
            quotes += token.nesting
        elif token.type == "heading_open":
            yield Block(line, "heading", outer, quotes > 0, int(token.tag[1]), tuple(items))
        elif token.type == "tr_open":
            yield Block(line, "header" if tokens[index + 1].tag == "th" else "row", outer, quotes > 0, 0, tuple(items))
        elif token.type in ("paragraph_open", "fence"):
            fenced: Kind = "fence" if token.info.strip().lower() in _DATA_FENCES else "code"
            yield Block(line, fenced if token.type == "fence" else "paragraph", outer, quotes > 0, 0, tuple(items))


def _under_headings(placed: Sequence[Placed]) -> None:
    lines = [list(line) for _, line in groupby(placed, lambda sentence: sentence.line)]
    open_headings: list[tuple[int, list[Placed]]] = []
    for index, line in enumerate(lines):
        above = lines[index - 1] if index else []
        below = lines[index + 1] if index + 1 < len(lines) else []
        level = line[0].block.level or _label_level(above, line, below)
        if level:
            open_headings = [(outer, heading) for outer, heading in open_headings if outer < level]
        for sentence in line:
            sentence.under += [title for _, heading in open_headings for title in heading]
        if level:
            open_headings.append((level, line))


def _label_level(above: Sequence[Placed], line: Sequence[Placed], below: Sequence[Placed]) -> int:
    """The level of a line that acts as a heading, in bold or short and without a full stop. 0 for any other."""
    label = line[-1]
    if label.block.kind != "paragraph" or _FULL_STOP.search(label.text) or not below:
        return 0
    if line[0].raw.startswith(("$$", "\\[")):  # A formula heads nothing.
        return 0
    if label.block.items:
        return _MINOR_LABEL if _heads_what_follows(line, below) else 0
    has_label_below = below[0].block.is_plain and (below[-1].leads_in or _is_emphasised(below))
    if _is_emphasised(line) or (label.leads_in and has_label_below):
        return _PARENT_LABEL if has_label_below else _MINOR_LABEL if label.leads_in else _LABEL
    opens_block = not above or (above[-1].block is not label.block and not above[-1].leads_in)
    is_short = len(line) == 1 and len(label.text.split()) <= _LONGEST_LABEL
    if opens_block and is_short and not label.leads_in and not _FIELD.fullmatch(label.text):
        return _LABEL if has_label_below else _MINOR_LABEL
    return 0


def _heads_what_follows(line: Sequence[Placed], below: Sequence[Placed]) -> bool:
    """Whether a list item is used as a heading, with its content beside or after it and not indented under it."""
    own, following = line[-1].block.items, below[0].block.items
    if following[: len(own)] == own:
        return False
    if following and following[-1].list_id == own[-1].list_id:
        return _is_emphasised(line) and not _is_emphasised(below)
    return line[-1].leads_in or (len(own) == 1 and own[0].is_numbered and not below[0].block.is_plain)


def _is_emphasised(line: Sequence[Placed]) -> bool:
    return _EMPHASISED.fullmatch(" ".join(sentence.raw for sentence in line)) is not None


def _under_lead_ins(placed: Sequence[Placed]) -> None:
    """A lead-in covers the lists, tables and quotations after it, or else the prose up to the next heading."""
    lead_in: list[Placed] = []
    paragraph: list[Placed] = []
    has_blocks = False
    for sentence in placed:
        if sentence.block.kind == "heading":
            lead_in, paragraph = [], []
        elif not sentence.block.is_plain:
            sentence.under += [*lead_in, *(one for one in paragraph if pattern("pointing_down").search(one.text))]
            if sentence.block.kind != "header":
                sentence.after += paragraph[-1:] if sentence.block.kind in ("fence", "code") else paragraph
            has_blocks = True
        else:
            is_fragment = len(sentence.text.split()) <= _LONGEST_FRAGMENT and not has_cjk(sentence.text)
            if is_fragment and not has_blocks and not sentence.leads_in:
                sentence.after += [one for one in paragraph if pattern("pointing_down").search(one.text)]
            if has_blocks or _is_emphasised([sentence]):
                lead_in, has_blocks = [], False
            paragraph = (
                [*paragraph[-3:], sentence] if paragraph and paragraph[0].block is sentence.block else [sentence]
            )
            sentence.after += [one for one in paragraph[:-1] if one.line == sentence.line and one.is_labelled]
            if sentence.leads_in:
                lead_in = [sentence]
            else:
                sentence.under += lead_in


def _within_items(placed: Sequence[Placed]) -> None:
    """An item stands under the one that it is nested in, and under an earlier one that leads in and has no children."""
    openings: dict[Item, list[Placed]] = {}
    lead_ins: dict[int, Placed] = {}
    for sentence in placed:
        if not sentence.block.items:
            continue
        *parents, item = sentence.block.items
        for parent in parents:
            lead_ins.pop(parent.list_id, None)
            sentence.under += openings.get(parent, [])
        own = openings.setdefault(item, [])
        sentence.after += own
        if sentence.leads_in:
            lead_ins[item.list_id] = sentence
        elif item.list_id in lead_ins:
            sentence.under.append(lead_ins[item.list_id])
        if not own or sentence.leads_in:
            own.append(sentence)


def _within_tables(placed: Sequence[Placed]) -> None:
    """A row stands under its header, a row that names its section, and the row whose first cell it shares."""
    header: list[Placed] = []
    section: list[Placed] = []
    named: list[Placed] = []
    for sentence in placed:
        if sentence.block.kind == "header":
            header, section, named = [sentence], [], []
        elif sentence.block.kind == "row":
            first, *others = (cell.strip() for cell in sentence.raw.removeprefix("|").removesuffix("|").split("|"))
            if others and not any(others):
                section = [sentence]
            elif any(map(str.isalnum, first)):
                named = [sentence]
            sentence.under += [row for row in (*header, *section, *named) if row is not sentence]


def _within_fences(placed: Sequence[Placed]) -> None:
    """The first line of data may be its header."""
    headers: dict[Block, Placed] = {}
    for sentence in placed:
        if sentence.block.kind == "fence" and sentence.line > sentence.block.line:
            header = headers.setdefault(sentence.block, sentence)
            if header is not sentence:
                sentence.under.append(header)


def _within_records(placed: Sequence[Placed]) -> None:
    """In a run of lines such as "Drug: Kelvarin" and "Dose: 5 mg", the first says whose the others are."""
    opening: Placed | None = None
    opening_key = ""
    for sentence in placed:
        named = _FIELD.fullmatch(sentence.text)
        if named is None or sentence.block.kind != "paragraph":
            opening = None
        elif opening is None or named[1] == opening_key or opening.block.outer != sentence.block.outer:
            opening, opening_key = sentence, named[1]
        elif not _FULL_STOP.search(opening.text):
            sentence.under.append(opening)
