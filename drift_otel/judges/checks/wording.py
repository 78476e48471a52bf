"""A claim that says what a source says but for one small word, which a model and word overlap both tend to miss."""

import re
from collections.abc import Iterator

from drift_otel.engine.evidence.index import Passage
from drift_otel.judges.checks.mismatch import Mismatch
from drift_otel.text.lexicon import table
from drift_otel.text.words import content_terms, has_cjk, is_number, month_terms, negated, terms, tokens

_CONTRAST = re.compile(r"\b(?:while|whereas|but|unlike)\b")
_LETTERED = re.compile(r"\b((?i:series|class|type|grade|vitamin|group|hepatitis|gate|terminal|plan|tier)) ([A-Z])\b")


def check(text: str, near: list[Passage]) -> Iterator[Mismatch]:
    wanted = set(content_terms(text))
    yield from _negation(text, wanted, near)
    alike = [p for p in near if len(wanted & p.terms_with_title) >= max(2, 0.5 * len(wanted))]
    yield from _opposites(text, wanted, alike)
    yield from _letters(text, alike)


def _negation(text: str, wanted: set[str], near: list[Passage]) -> Iterator[Mismatch]:
    """The same words as a source, with a "not" more or less."""
    says = [term for term in wanted if not is_number(term) and term not in month_terms()]
    twins = [p for p in near if says and len(wanted) > 1 and wanted <= set(p.terms) and len(p.terms) <= len(wanted) + 2]
    opposed = all(_denies(p, wanted) != negated(text) and not p.piece.field for p in twins)
    if twins and opposed and not _CONTRAST.search(text):
        yield Mismatch("negation", "The source says the opposite.", (twins[0],), "source_misuse")


def _denies(passage: Passage, wanted: set[str]) -> bool:
    """Whether a clause that shares words with the claim is negated. "It tasted flat, no sugar" is not."""
    return any(negated(clause) and not wanted.isdisjoint(terms(clause)) for clause in re.split("[,;]", passage.text))


def _opposites(text: str, wanted: set[str], alike: list[Passage]) -> Iterator[Mismatch]:
    """The source's own figure, moving the other way."""
    figures = set(filter(is_number, wanted))
    sources = [p for p in alike if not figures.isdisjoint(p.terms)]
    if not sources or negated(text):
        return
    for pair in table()["opposites"].values():
        for ours, theirs in (pair, pair[::-1]):
            said, found = _any_of(ours, text), _any_of(theirs, sources[0].text)
            if said and found and not _any_of(theirs, text) and not any(_any_of(ours, p.text) for p in sources):
                yield Mismatch("negation", f"The source says “{found}”, not “{said}”.", (sources[0],), "source_misuse")


def _any_of(words: str, text: str) -> str:
    said = set(tokens(text))
    return next((word for word in words.split() if word in said or (has_cjk(word) and word in text)), "")


def _letters(text: str, alike: list[Passage]) -> Iterator[Mismatch]:
    for noun, letter in _LETTERED.findall(text):
        found = [
            (p, theirs) for p in alike for kind, theirs in _LETTERED.findall(p.text) if kind.lower() == noun.lower()
        ]
        if found and all(theirs != letter and f"{noun} {theirs}" not in text for _, theirs in found):
            reason = f"The source says {noun} {found[0][1]}, not {noun} {letter}."
            yield Mismatch("figure_differs", reason, (found[0][0],), "extraction_parsing")
