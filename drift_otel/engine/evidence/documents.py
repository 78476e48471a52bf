"""Tells the pages in a result apart, and finds each one's address, title and number."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from drift_otel.engine.evidence import markup
from drift_otel.text.lexicon import word_set
from drift_otel.text.words import URL, WHOLE_URL

_HEADING = re.compile(r"#{1,6} (.{2,120})$")
_TITLE_LINE = re.compile(r"(?:\(.{1,20}\) )?\W{0,4}title\**: *(.{2,200})$", re.IGNORECASE)
_ADDRESS_LINE = re.compile(
    rf"\W{{0,4}}(?:(?:url|link|source|address|href)[\w *]{{0,10}}: *\W{{0,3}})?({WHOLE_URL.pattern})\W{{0,3}}$",
    re.IGNORECASE,
)
_NUMBERED = re.compile(
    r"\[(\d{1,3})\](?!:)|(\d{1,3})\. (?=(?:<[^<>]{1,30}> )?\W{0,2}\[)"
    r"""|<?(?:doc(?:ument)?|passage|source|result) ?(?:#|(?:id|index)=["']?)?(\d{1,3})\b""",
    re.IGNORECASE,
)
_IDENTIFIED = re.compile(r"doc(?:ument)?[ _]?id: ?\S+$", re.IGNORECASE)
_TITLE = re.compile(r".{0,30}?(?:\(title: ((?:[^()]|\([^()]*\)){2,120})\)|\[([^\[\]]{4,160})\])", re.IGNORECASE)
_LINK_LINE = re.compile(rf"(?:#{{1,6}} )?\[([^\[\]]{{2,160}})\](?:\(({WHOLE_URL.pattern})\))?$")


@dataclass(slots=True, eq=False)
class Page:
    """What a citation names. Each part is empty if the run does not give it."""

    url: str = ""
    title: str = ""
    number: str = ""
    """What the result numbers it, and so what an answer's [n] may mean."""


@dataclass(slots=True, eq=False)
class Document:
    """A section, a search hit or a record: pieces that share a subject."""

    title: str = ""
    """That subject: a heading, or a record's name."""
    page: Page = field(default_factory=Page)

    @property
    def url(self) -> str:
        return self.page.url

    @property
    def number(self) -> str:
        return self.page.number


class Outline:
    """Follows a text line by line. A page has one title and one address, so a second of either begins the next."""

    def __init__(self, text: str, document: Document, addresses: Sequence[str]) -> None:
        """`addresses` are those that the call was given."""
        self._document, self._outer, self._addresses = document, document.page, addresses
        self._is_one_page = bool(document.url)
        """Whether the text is known to be from one address. Its own links and numbers then begin no page."""
        self._is_long, self._lines = len(text) > 100, 0
        self._has_title_line = self._has_ended = False
        self._address_is_last = _ADDRESS_LINE.match(text.rstrip()[-600:].rpartition("\n")[2]) is not None

    def place(self, line: str) -> Document:
        """The document that the next line belongs to."""
        if self._has_ended:
            self._begin(Page())
        if not self._is_one_page:
            self._turn_page(line)
        page = self._document.page
        if named := _TITLE_LINE.match(line):
            title = markup.readable(named[1])
            if self._has_title_line and not (self._is_one_page or page.number):
                page = self._begin(Page())
            if not self._has_title_line and not (page.title and (page.number or page is self._outer)):
                page.title = title
            self._document, self._has_title_line = Document(title, page), True
        elif heading := _HEADING.match(line):
            self._document = Document(markup.readable(heading[1]), page)
            if line.startswith("# "):
                page.title = page.title or self._document.title
        elif not self._lines and self._is_long and _is_title(line):
            self._document = Document(self._document.title or line.strip('"'), page)
        self._lines += 1
        return self._document

    def _turn_page(self, line: str) -> None:
        page = self._document.page
        attributes = markup.leading_tag(line)[1]
        tagged = next((value for key, value in attributes.items() if key in word_set("title_keys")), "")
        if numbered := _NUMBERED.match(line):
            title, address = _TITLE.match(line, numbered.end()), WHOLE_URL.search(line, 0, 600)
            name = tagged or (title[1] or title[2] if title else "")
            self._begin(Page(address.group() if address else "", name, numbered[numbered.lastindex or 0]))
        elif address := WHOLE_URL.search(" ".join(attributes.values())):
            self._begin(Page(address.group(), tagged))
        elif _IDENTIFIED.match(line):
            self._begin(Page())
        elif (link := _LINK_LINE.match(line)) and link[2]:
            self._begin(Page(link[2], link[1]))
        elif link and self._lines == 1 and not page.title:
            page.title = self._document.title = link[1]
        elif given := _ADDRESS_LINE.match(line):
            if page.url and page.url != given[1]:
                if page.number:
                    return
                page = self._begin(Page())
            page.url, self._has_ended = given[1], self._address_is_last and not page.number
        elif asked := [url for url in self._addresses if url in line[:600] and url != page.url]:
            self._begin(Page(max(asked, key=len)))

    def _begin(self, page: Page) -> Page:
        self._document, self._lines = Document(page.title, page), 0
        self._has_title_line = self._has_ended = False
        return page


def _is_title(line: str) -> bool:
    """Of a page's first line. A numbered hit, a label with its value and a table's row are none."""
    is_other = _NUMBERED.match(line) or URL.search(line) or re.search(r"[|\t<]|^[\w ]{1,20}:", line)
    return len(line) < 100 and line[-1] not in ".!?:。" and not is_other
