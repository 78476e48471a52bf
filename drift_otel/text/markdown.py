"""An agent's text as sentences with offsets, each with the words that it needs in order to be understood."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from drift_otel.text import quantities, sentences
from drift_otel.text.lexicon import word_set

Form = Literal["prose", "heading", "item", "row", "header", "code", "field", "working"]
"""`code`: a line of a fence that is no prose or data. `field`: a value of a typed answer, under its key.
`working`: what is delivered beside the answer, such as reasoning in tags or a stream's progress events."""

_BLOCKS = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "code", "reference", "lheading"])
_INLINE = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_BULLET = re.compile(r"(?:[ \t]*(?:>|#{1,6}(?= )|[-+*•](?= )))*[ \t]*")
_NUMBER = re.compile(r"\d{1,3}[.)] +(?=\S)")
_ITEM = re.compile(r"[ \t>]*(?:[-+*•]|\d{1,3}[.)]) ")
_MARKUP = re.compile(r"[*_`\[\\&~<$]")
_BOLD_LINE = re.compile(r"\W{0,4}\*\*[^*]+\*\*\W{0,3}")
_FIELD = re.compile(r"[^:：.]{1,40}[:：].{1,60}")
_LONGEST_LEAD = 160
_LONGEST_ROW = 4000
"""A longer row is read sentence by sentence."""
_PROSE_FENCES = ("", "text", "txt", "plaintext", "markdown", "md", "json")
_DELIMITERS = {"csv": ",", "tsv": "\t"}
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_SENTENCE = re.compile(r"[^\W\d_a-z][^=;{}<> ]*+ [^=;{}<>]*[.!]|[^=;{}<>]*。")
_FENCE_LINE = re.compile(r"[`~]{3,} ?\S*")
_BREAK = re.compile(r"[\r\n][ \t>]*")
_LABEL = re.compile(r"[^:：.\n]{1,40}(?::[*_]* |：)")
_STOP = re.compile(r"""[.!?。！？；।]["'”’)\]」）*_`]{0,4}(?: ?\[\^?\d+\])*$""")
_GOES_ON = re.compile(r"[ \t]+(?=\S)|[ \t]*\r?\n[ \t>]*+(?![-+*•] |\d{1,3}[.)] |#{1,6} |\||[`~]{3}|[-*_]{3})(?=\S)")
"""Up to more words in the same paragraph."""
_MAY_GO_ON = re.compile(r"[ \t]*\r?\n[ \t>]*+(?=[-+*] [*_\"“(]*[a-zß-ÿа-я\d$€£¥]|(?!1\D)\d{1,3}[.)] )")
"""Up to a dash or a number that a wrapped line may begin with, as a list item does."""
_ELLIPSIS = re.compile(r"""(?:\.(?: ?\.)+|…+)["'”’)\]*_]{0,4}""")
_DOTTED_WORD = re.compile(r"(?<![\w.])([^\W\d_][\w.]*)\.[)*_]{0,3}\Z")
_NEXT_WORD = re.compile(r"""(?P<gap>[\s>]*+)(?![`~]{3})[*_`"'“‘(\[$€£¥~≈<+−-]{0,4}(?P<first>[^\W_])""")
_FORMULA = re.compile(
    r"^[ \t>]*+(?:(?:[-+*]|\d{1,3}[.)]) +)?(?:(?P<dollars>\$\$)(?!\$)|\\\[(?=\s))"
    r"(?:(?!\n[ \t>]*\r?\n|^[ \t]*\\\[).)*?(?:(?P<closing>(?(dollars)\$\$|\\\]))(?:[ \t]*\r?\n)?|\Z)",
    re.MULTILINE | re.DOTALL,
)
"""Displayed mathematics, in which TeX allows no blank line."""
_FULL_LINE = 40
"""A shorter line may have been ended on purpose."""


@dataclass(frozen=True, slots=True)
class Sentence:
    start: int
    end: int
    text: str
    """Without markup. A table's row has each cell under its header."""
    form: Form = "prose"
    context: str = ""
    """Its heading, its list's lead-in, and the sentence that its pronoun refers to."""


class Fence(NamedTuple):
    """A block of code, data or mathematics, with its marks and the line break after them."""

    start: int
    end: int
    is_closed: bool
    is_formula: bool = False


@dataclass(slots=True)
class _Outline:
    """What stands above the current block."""

    heading: str = ""
    lead_in: str = ""
    items: list[str] = field(default_factory=list)
    """For each open list item, its first sentence."""
    first_fields: list[str] = field(default_factory=list)
    """For each open list, a first item such as "Flight: NK412", which says whose the other fields are."""
    subject: str = ""

    def context(self, text: str, leans_back: bool) -> str:
        sibling = self.first_fields[-1] if self.first_fields and _FIELD.fullmatch(text) else ""
        above = [self.lead_in or self.heading] if len(self.items) > 1 else [self.heading, self.lead_in]
        parts = [*above, *self.items[-3:], sibling, self.subject if leans_back else ""]
        return " ".join(_closed(part) for part in dict.fromkeys(parts) if part.strip() and part != text)


def read(text: str) -> list[Sentence]:
    """In order, without overlap, and covering every letter and digit but those of a fence's language."""
    starts = [line.start() for line in _LINE.finditer(text)] + [len(text)]
    found: list[Sentence] = []
    for sentence in _Reader(text, starts).blocks(_BLOCKS.parse(text)):
        found += _left_over(text, found[-1].end if found else 0, sentence.start)
        found.append(sentence)
    return found + _left_over(text, found[-1].end if found else 0, len(text))


def fences(text: str) -> list[Fence]:
    """One that reaches the end of the text is closed only if no more text could reopen it."""
    found: list[Fence] = []
    if "```" in text or "~~~" in text:
        starts = [line.start() for line in _LINE.finditer(text)] + [len(text)]
        for token in _BLOCKS.parse(text):
            if token.type == "fence" and token.map:
                first, last = token.map
                has_mark = text.endswith("\n") and last - first == token.content.count("\n") + 2
                found.append(Fence(starts[first], starts[last], has_mark or starts[last] < len(text)))
    if "$$" in text or "\\[" in text:
        between = zip([0, *(code.end for code in found)], [*(code.start for code in found), len(text)], strict=True)
        for start, end in between:
            for formula in _FORMULA.finditer(text, start, end):
                has_mark = bool(formula["closing"]) and formula.group().endswith("\n")
                found.append(Fence(*formula.span(), has_mark or formula.end() < len(text), is_formula=True))
    return found


def fence_around(offset: int, among: list[Fence]) -> Fence | None:
    """The one that a cut at this offset would leave open."""
    for fence in among:
        if fence.start < offset < fence.end or (offset == fence.end and not fence.is_closed):
            return fence
    return None


def pause(text: str, end: int) -> int:
    """The end of the ellipsis or the abbreviation with which a sentence stops at `end`. 0 if it has neither."""
    for dots in _ELLIPSIS.finditer(text, max(0, end - 12), end + 12):
        if dots.start() < end <= dots.end():
            return dots.end()
    if word := _DOTTED_WORD.search(text, max(0, end - 16), end):
        lists = ("abbreviation", "abbreviation_before_number", "doubtful_abbreviations")
        if "." in word[1] or any(word[1].lower() in word_set(name) for name in lists):
            return end
    return 0


def resumes(text: str, end: int) -> bool:
    """Whether a figure or a lower-case word follows such a `pause`, as in "The harbour has... 211 berths"."""
    after = pause(text, end)
    word = _NEXT_WORD.match(text, after) if after else None
    if not word or not (word["first"].isdigit() or word["first"].islower()):
        return False
    line, breaks = text[text.rfind("\n", 0, end) + 1 : end], word["gap"].count("\n")
    if (breaks and line.lstrip().startswith(("#", "|"))) or (breaks > 1 and not _ELLIPSIS.search(line[-8:])):
        return False
    if breaks and (number := _NUMBER.match(text, word.end("gap"))):  # It may begin a list item.
        return breaks == 1 and not _ITEM.match(line) and not number.group().startswith(("1.", "1)"))
    return True


def runs_on(text: str, end: int) -> bool:
    """Whether what was read as a sentence, up to `end`, may be only the first part of one."""
    if resumes(text, end):
        return True
    line = text[text.rfind("\n", 0, end) + 1 : end]
    rest = _GOES_ON.match(text, end)
    if not rest and len(line) > _FULL_LINE and not _ITEM.match(line) and not leads_in(line):
        rest = _MAY_GO_ON.match(text, end)
    if not rest or is_ended(line) or line.lstrip().startswith(("#", "|")) or _BOLD_LINE.fullmatch(line):
        return False
    return not ("\n" in rest.group() and _LABEL.match(line) and _LABEL.match(text, rest.end()))


def leads_in(written: str) -> bool:
    """Whether it ends with a colon, inside any emphasis."""
    return written.rstrip("*_").endswith((":", "："))


def is_ended(line: str) -> bool:
    """Whether a line ends with the mark that ends a sentence. The dot of "Dr." is none."""
    return _STOP.search(line, max(0, len(line) - 40)) is not None and not sentences.ends_in_abbreviation(line)


def plain(text: str) -> str:
    """Inline Markdown as it reads: without emphasis, and with links as their words. Code keeps its backticks."""
    if not _MARKUP.search(text):
        return " ".join(text.split())
    parts = _INLINE.parseInline(text)[0].children or []
    shown = "".join(map(_shown, parts))
    return " ".join(shown.replace("**", "").split())  # Emphasis may span two sentences, or touch Chinese punctuation.


def _shown(part: Token) -> str:
    if part.type == "code_inline":
        return f"`{part.content}`"
    if title := part.attrs.get("title"):
        return f"{part.content} ({title}) "
    return " " if part.type.endswith("break") else quantities.without_formula_marks(part.content)


class _Reader:
    def __init__(self, text: str, starts: list[int]) -> None:
        self._text, self._starts = text, starts
        self._outline = _Outline()
        self._headers: list[str] = []

    def blocks(self, tokens: list[Token]) -> Iterator[Sentence]:
        outline = self._outline
        for index, token in enumerate(tokens):
            first, last = token.map or (0, 0)
            if token.type.endswith("list_open"):
                outline.first_fields.append("")
            elif token.type.endswith("list_close"):
                outline.first_fields.pop()
            elif token.type == "list_item_open":
                outline.items.append("")
            elif token.type == "list_item_close":
                outline.items.pop()
            elif token.type == "heading_open":
                heading = self._sentence(*self._line(first), "heading")
                outline.heading, outline.lead_in = heading.text, ""
                yield Sentence(heading.start, heading.end, heading.text, "heading")
            elif token.type == "paragraph_open":
                yield from self._paragraph(first, last)
            elif token.type == "tr_open" and self._starts[first + 1] - self._starts[first] > _LONGEST_ROW:
                yield from (self._sentence(*span, "row") for span in _split(self._text, *self._line(first)))
            elif token.type == "tr_open":
                yield self._row(first, is_header=tokens[index + 1].type == "th_open")
            elif token.type == "fence":
                yield from self._fence(first, last, token.info.strip().lower())
            if token.level == 0 and token.type.endswith(("list_close", "table_close", "fence", "hr")):
                outline.lead_in = ""

    def _paragraph(self, first: int, last: int) -> Iterator[Sentence]:
        outline = self._outline
        for start, end in self._unwrapped(first, last):
            is_label = _BOLD_LINE.fullmatch(self._text, start, end) is not None
            for begin, finish in _split(self._text, start, end):
                sentence = self._sentence(begin, finish, "item" if outline.items else "prose")
                yield sentence
                if not refers_back(sentence.text):
                    outline.subject = sentence.text
                if outline.items and not outline.items[-1]:
                    outline.items[-1] = sentence.text
                    if not outline.first_fields[-1]:
                        outline.first_fields[-1] = sentence.text if _FIELD.fullmatch(sentence.text) else " "
                elif not outline.items and finish == end and (is_label or sentence.text.endswith((":", "："))):
                    outline.lead_in = sentence.text
                elif not outline.items and not _FIELD.fullmatch(sentence.text):
                    outline.lead_in = ""

    def _unwrapped(self, first: int, last: int) -> list[tuple[int, int]]:
        """The lines of a paragraph, with a sentence that was wrapped put together again."""
        lines: list[tuple[int, int]] = []
        spans = [self._line(number) for number in range(first, last)]
        last_stop = max((end for start, end in spans if _has_stop(self._text[start:end])), default=0)
        for start, end in spans:
            if lines and _is_wrapped(self._text[slice(*lines[-1])], self._text[start:end], end <= last_stop):
                start = lines.pop()[0]
            lines.append((start, end))
        return lines

    def _row(self, line: int, *, is_header: bool) -> Sentence:
        """Cut from the line itself, as the parser drops the cells that have no header."""
        start, end = self._line(line)
        inner = self._text[start:end].removeprefix("|").removesuffix("|")
        cells = [plain(cell.replace("\\|", "|")) for cell in _CELL_BORDER.split(inner)]
        return self._cells(start, end, cells, is_header=is_header)

    def _cells(self, start: int, end: int, cells: list[str], *, is_header: bool) -> Sentence:
        if is_header:
            self._headers = cells
            return Sentence(start, end, "; ".join(cells), "header")
        named = itertools.zip_longest(self._headers, cells)
        text = "; ".join(f"{header}: {cell}" if header else cell for header, cell in named if cell)
        return Sentence(start, end, text, "row", self._outline.context("", leans_back=False))

    def _fence(self, first: int, last: int, language: str) -> Iterator[Sentence]:
        """Line by line. One that reads as a sentence is prose, whatever language the fence names."""
        lines = [span for span in map(self._line, range(first + 1, last)) if _has_words(self._text[slice(*span)])]
        for index, (start, end) in enumerate(lines):
            line = self._text[start:end]
            if language in _DELIMITERS and len(line) <= _LONGEST_ROW:
                cells = next(csv.reader([line], delimiter=_DELIMITERS[language]))
                yield self._cells(start, end, [cell.strip() for cell in cells], is_header=index == 0)
            elif language in _PROSE_FENCES or _SENTENCE.fullmatch(line):
                found = _split(self._text, start, end)
                yield from (self._sentence(*span, "item") for span in found if _has_words(self._text[slice(*span)]))
            else:
                context = self._outline.context("", leans_back=False)
                for begin, finish in _split(self._text, start, end):
                    yield Sentence(begin, finish, self._text[begin:finish], "code", context)

    def _line(self, number: int) -> tuple[int, int]:
        """Where a line's content lies. A list item's number counts as content."""
        start, end = self._starts[number], self._starts[number + 1]
        bullet = _BULLET.match(self._text, start, end)
        start = bullet.end() if bullet else start
        return start, start + len(self._text[start:end].rstrip())

    def _sentence(self, start: int, end: int, form: Form) -> Sentence:
        number = _NUMBER.match(self._text, start, end) if form != "prose" else None
        text = plain(_unbroken(self._text[number.end() if number else start : end]))
        return Sentence(start, end, text, form, self._outline.context(text, refers_back(text)))


def _split(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    return ((start + first, start + last) for first, last in sentences.spans(_unbroken(text[start:end])))


def _unbroken(text: str) -> str:
    """With spaces for each line break and the quotation's marks after it, so that offsets hold."""
    return _BREAK.sub(lambda found: " " * len(found.group()), text)


def _has_stop(line: str) -> bool:
    return is_ended(line) or len(sentences.split(line)) > 1


def _is_wrapped(before: str, line: str, reaches_stop: bool) -> bool:
    """Whether a line goes on with the sentence before it. Lines that never come to a full stop may be a list."""
    above = before[before.rfind("\n") + 1 :]
    if not above or not line or is_ended(above) or above.endswith((":", "：")) or _BOLD_LINE.fullmatch(above):
        return False
    if line[0].islower() and len(before) > _FULL_LINE and not _FIELD.fullmatch(line):
        return True
    if not reaches_stop or _LABEL.match(line) or _NUMBER.match(line):
        return False
    words = before.split()
    if line[0].islower() or words[-1] in word_set("linking_words"):
        return True
    opens_sentence = line[0].isupper() and line.split()[0].lower() in word_set("stop")
    is_title = not any(map(str.islower, words[2:])) and words[-1].lower() not in word_set("stop")
    is_field = _LABEL.match(before) is not None and len(before) <= _FULL_LINE
    return not opens_sentence and (not (is_title or is_field) or sentences.ends_in_abbreviation(above))


def _left_over(text: str, start: int, end: int) -> list[Sentence]:
    """Words in the markup itself, such as those after a fence's language, or in blocks nested too deeply."""
    found = ((start + first, start + last) for first, last in sentences.spans(text[start:end]))
    return [
        Sentence(first, last, plain(text[first:last]), "prose")
        for first, last in found
        if _has_words(text[first:last]) and not _FENCE_LINE.fullmatch(text, first, last)
    ]


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def refers_back(text: str) -> bool:
    """Whether a sentence opens with a pronoun."""
    opening = re.findall(r"\w+", text[:60].lower())[:5]
    return not word_set("pronouns").isdisjoint([*opening, text[:1]])


def _closed(part: str) -> str:
    part = sentences.shorten(part, _LONGEST_LEAD)
    return part if not part or part[-1] in ".:!?…。：" else f"{part}:"
