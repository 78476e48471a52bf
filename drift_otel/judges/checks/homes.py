"""Where the evidence gives a figure, in any unit, scale or rounding."""

import re
from collections.abc import Iterator
from dataclasses import replace

from drift_otel.engine.evidence.index import Evidence, Passage
from drift_otel.text import quantities
from drift_otel.text.lexicon import table
from drift_otel.text.quantities import Quantity
from drift_otel.text.words import is_number, terms

Near = dict[Passage, list[Quantity]]
"""The passages nearest to a claim, each with its figures."""

_IN_UNITS_OF = re.compile(r"\bin (thousand|million|billion)s\b|单位\W{1,5}(百万|万|亿)", re.IGNORECASE)
_SCALES = (1, 100, 1e3, 1e4, 1e6, 1e8, 1e9)
"""By which a figure may exceed the digits that a source writes for it."""
_MOST_TRIED = 8


def find(figure: Quantity, words: set[str], near: Near, evidence: Evidence) -> Passage | None:
    """The passage that gives a figure, and shares most of the claim's words."""
    homes = [p for p, found in near.items() if any(map(figure.states, found))]
    for term in () if homes else filter(is_number, terms(" ".join(_spellings(figure)))):
        spelled = sorted(evidence.containing(term), key=lambda p: -len(words.intersection(p.terms)))[:_MOST_TRIED]
        homes += [p for p in spelled if any(map(figure.states, figures_in(p)))]
    return max(homes or _before_rounding(figure, words, near, evidence), key=lambda p: share(words, p), default=None)


def figures_in(passage: Passage) -> list[Quantity]:
    """A passage's figures, also at the scale that its table's heading or its field's name gives them."""
    found = quantities.find(passage.text, passage.step.output)
    if (passage.piece.field or passage.piece.cells) and "year" not in passage.terms:  # "area: 1850" is an amount.
        found += [replace(q, kind="") for q in found if q.kind == "year" and passage.text.endswith(": ", 0, q.start)]
    factor = 0.01 if "cents:" in passage.text else 1
    if heading := _IN_UNITS_OF.search(passage.step.output, 0, 2000):
        factor = table()["scales"][(heading[1] or heading[2]).lower()]
    return found + [
        replace(q, value=q.value * factor, kind="") for q in found if factor != 1 and q.kind in ("", "year")
    ]


def share(words: set[str], passage: Passage) -> float:
    return len(words & passage.terms_with_title) / max(1, len(words))


def _spellings(figure: Quantity) -> Iterator[str]:
    """As written, and as a record might hold it: in cents, as an hour of the day, or as a fraction."""
    yield from (figure.text, figure.text.replace(".", ""))
    if figure.kind in ("clock", "percent"):
        yield f"{figure.value // 60 if figure.kind == 'clock' else figure.value / 100:g}"


def _before_rounding(figure: Quantity, words: set[str], near: Near, evidence: Evidence) -> Iterator[Passage]:
    """Found by its value. One of few digits may be a coincidence, so it must stand near the claim's words."""
    is_precise, documents = figure.value >= 1000 * figure.place, {id(p.piece.document) for p in near}
    for scale in _SCALES:
        low, high = (figure.value - figure.slack[0]) / scale, (figure.value + figure.slack[1]) / scale
        for term in evidence.numbers(low, high, _MOST_TRIED):
            for passage in evidence.containing(term)[:_MOST_TRIED]:
                related = is_precise or share(words, passage) or id(passage.piece.document) in documents
                if related and any(map(figure.states, figures_in(passage))):
                    yield passage
