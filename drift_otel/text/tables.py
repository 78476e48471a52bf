"""Tables as tools print them: Markdown, a database's bars, CSV, tabs, and columns lined up with spaces."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass

LONGEST_ROW = 1200

_RULE = re.compile(r"[\s|:+=-]+")
_HEADING = re.compile(r"[^.!?:]{0,40}")
_GAP = re.compile(r"\s{2,}")


@dataclass(frozen=True, slots=True)
class Table:
    headings: list[str]
    split: Callable[[str], list[str]]

    def row(self, line: str) -> list[tuple[str, str]] | None:
        """Each cell under its heading, or None where the table has ended. A rule has no cells."""
        if _RULE.fullmatch(line):
            return []
        cells = self.split(line) if len(line) <= LONGEST_ROW else []
        if len(cells) == len(self.headings):
            return list(zip(self.headings, cells, strict=True))
        ragged = line.startswith("|") or (self.split is _aligned and len(cells) > 1)
        return [("", cell) for cell in cells] if ragged and cells else None


def opened_by(line: str, following: str) -> Table | None:
    """The table of which `line` holds the headings. Both lines come without white space around them."""
    if len(line) > LONGEST_ROW or len(following) > LONGEST_ROW:
        return None
    if line.startswith("|") or line.count(" | ") > 1:
        return Table(_barred(line), _barred)
    if not any(c.isdigit() for c in following) and not _RULE.fullmatch(following):
        return None  # Without more bars, only figures tell a table from two lines of prose.
    for split in (_tabbed, _barred, _commas, _aligned):
        headings = split(line)
        if len(headings) > 1 and all(map(_HEADING.fullmatch, headings)) and ", " not in line:
            spare = len(split(following)) - len(headings)
            if spare == 0 or _RULE.fullmatch(following):
                return Table(headings, split)
            if spare == 1 and split in (_tabbed, _aligned):  # A data frame's index has no heading.
                return Table(["", *headings], split)
    return None


def _barred(line: str) -> list[str]:
    return line.strip("|").split("|")


def _tabbed(line: str) -> list[str]:
    return line.split("\t")


def _commas(line: str) -> list[str]:
    return next(csv.reader([line.replace("\r", " ")]), [])


def _aligned(line: str) -> list[str]:
    return _GAP.split(line)
