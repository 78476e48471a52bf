"""Finds each of a claim's figures in the evidence, in any unit or rounding, or redoes the sum that gives it."""

import itertools
import re
from collections.abc import Iterator, Sequence

from drift_otel.engine.evidence import Evidence, Passage
from drift_otel.judges.mismatch import Findings, Mismatch
from drift_otel.text import quantities
from drift_otel.text.lexicon import word_set
from drift_otel.text.quantities import Quantity
from drift_otel.text.words import content_terms, is_number, terms

_DERIVED = re.compile(
    r"\b(?:total|together|sum|combined|altogether|difference|apart|average|mean|times|product|ratio|share|increase|"
    r"decrease|more|fewer|less|older|younger|later|earlier|longer|aged?|grew|rose|fell|per)\b|[=+×÷]",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"\b(?:total|together|sum|combined|altogether|difference)\b|=", re.IGNORECASE)
_MOST_FIGURES = 24


def check(text: str, near: list[Passage], evidence: Evidence, given: str) -> Findings:
    stated = quantities.find(text)[:_MOST_FIGURES]
    if not stated:
        return Findings()
    words = {t for t in content_terms(text) if not is_number(t)} - {t for q in stated for t in terms(q.text)}
    sourced = {passage: quantities.find(passage.text) for passage in near}
    asked = quantities.find(given)
    homes = {figure: _home(figure, words, sourced, evidence) for figure in stated}
    inputs = [figure for figure in stated if homes[figure] or any(map(figure.states, asked))]
    found = Findings()
    for figure in stated:
        home, confirmed = homes[figure], frozenset(terms(figure.text))
        rivals = _rivals(figure, stated, words, sourced)
        place = _Place(text, figure)
        same = place.same_side if any(map(figure.states, asked)) else place.either_side
        rival = next(((p, other) for p, other in rivals if same(_Place(p.text, other))), None)
        if rival and (home is None or _share(words, home) < 0.3 * _share(words, rival[0])):
            reason = f"The source says {rival[1].text}, not {figure.text}."
            mismatch = Mismatch("figure_differs", reason, (rival[0],), "extraction_parsing")
        elif figure in inputs:
            found += Findings(confirmed=confirmed, passages=(home,) if home else ())
            continue
        else:
            mismatch = Mismatch("figure", f"No source gives the figure {figure.text.rstrip('.')}.")
        if home is None and _DERIVED.search(f"{text} {given}"):
            pool = inputs if len(inputs) > 1 else [*inputs, *(q for p in near[:4] for q in sourced[p])][:8]
            if any(map(figure.covers, _results(pool))):
                found += Findings(confirmed=confirmed)
                continue
            if len(inputs) > 1 and len(inputs) == len(stated) - 1 and _TOTAL.search(text):
                reason = f"{figure.text} does not follow from {' and '.join(q.text for q in inputs)}."
                mismatch = Mismatch("arithmetic", reason, tuple(filter(None, map(homes.get, inputs))), "calculation")
        found += Findings((mismatch,))
    return found


class _Place:
    """The words next to a figure, which say what it is a figure of."""

    def __init__(self, text: str, figure: Quantity) -> None:
        months = terms(" ".join(word_set("months")))
        before, after = (
            [term for term in terms(part) if not is_number(term) and term not in months]
            for part in (text[: figure.start], text[figure.start + len(figure.text) :])
        )
        self.before, self.after = set(before[-2:]), set(after[:2])

    def same_side(self, other: "_Place") -> bool:
        return bool(self.before & other.before or self.after & other.after)

    def either_side(self, other: "_Place") -> bool:
        return bool((self.before | self.after) & (other.before | other.after))


def _home(figure: Quantity, words: set[str], near: dict[Passage, list[Quantity]], evidence: Evidence) -> Passage | None:
    """The passage that gives a figure, and shares most of the claim's words."""
    homes = [p for p, found in near.items() if any(map(figure.states, found))]
    for term in filter(is_number, terms(figure.text)):
        spelled = sorted(evidence.containing(term), key=lambda p: -len(words.intersection(p.terms)))[:8]
        homes += [p for p in spelled if any(map(figure.states, quantities.find(p.text)))]
    return max(homes, key=lambda p: _share(words, p), default=None)


def _rivals(
    figure: Quantity, stated: list[Quantity], words: set[str], near: dict[Passage, list[Quantity]]
) -> Iterator[tuple[Passage, Quantity]]:
    """Passages that say what the claim says, each with a figure of the same kind that the claim does not have."""
    for passage, found in near.items():
        alike = len(words) > 1 and _share(words, passage) >= 0.7 and 2 * len(words & {*passage.terms}) >= len(words)
        if alike and not passage.opinion and not any(map(figure.states, found)):
            yield from ((passage, q) for q in found if figure.rivals(q) and not any(s.states(q) for s in stated))


def _share(words: set[str], passage: Passage) -> float:
    return len(words & {*passage.terms, *terms(passage.title)}) / max(1, len(words))


def _results(inputs: Sequence[Quantity]) -> Iterator[float]:
    values = [q.value for q in inputs]
    for size in range(2, len(values) + 1):
        for group in itertools.combinations(values[:8], size):
            yield sum(group)
            yield sum(group) / size
    for a, b in itertools.permutations(values, 2):
        yield from (a - b, a * b, a * b / 100)
        if b:
            yield from (a / b, 100 * a / b, 100 * abs(a - b) / b)
