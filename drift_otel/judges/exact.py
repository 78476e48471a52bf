"""Checks that need no model, and that a small model gets wrong: figures, dates, arithmetic, names and quotations."""

import itertools
import re
from collections.abc import Iterator, Sequence

from drift_otel.engine.evidence import Evidence, Passage, read
from drift_otel.judges import fields, schedule
from drift_otel.judges.mismatch import Findings, Mismatch
from drift_otel.text import quantities
from drift_otel.text.lexicon import word_set
from drift_otel.text.quantities import Quantity
from drift_otel.text.words import content_terms, is_number, names, negated, terms

_QUOTATION = re.compile(r'["“]([^"“”]{0,300})["”]')
_LABEL = re.compile(r"^[^:.]{1,40}: (?=[A-Z])")
_NUMBERING = re.compile(
    r"(?:\b(?:steps?|passages?|sources?|method|option|out of) \d+(?: and \d+)?|\b\d+ steps\b|(?<![\d(])\b\d\))", re.I
)
_DERIVED = re.compile(
    r"\b(?:total|together|sum|combined|altogether|difference|apart|average|mean|times|product|ratio|share|increase|"
    r"decrease|more|fewer|less|older|younger|later|earlier|longer|aged?|grew|rose|fell|per)\b|[=+×÷]",
    re.IGNORECASE,
)
_CONTRAST = re.compile(r"\b(?:while|whereas|but|unlike)\b")
_MOST_SCANNED = 100_000
_PEOPLES = ("", "a", "n", "an", "ian", "es", "ish", "i")
_TOTAL = re.compile(r"\b(?:total|together|sum|combined|altogether|difference)\b|=", re.IGNORECASE)


def check(text: str, evidence: Evidence, given: str = "") -> Findings:
    """`given` is the question, whose own names and figures need no source."""
    text = _NUMBERING.sub(" ", text)
    wanted = set(content_terms(text))
    near = evidence.search(wanted, 12)
    found = fields.check(text, evidence) + schedule.check(text, evidence)
    given = " ".join([given, *sorted(found.confirmed)])
    wording = (*_negation(text, wanted, near), *_names(text, evidence, given), *_quotations(text, evidence, given))
    return found + _figures(text, wanted, near, evidence, given) + Findings(wording)


def _figures(text: str, wanted: set[str], near: list[Passage], evidence: Evidence, given: str) -> Findings:
    stated = quantities.find(text)[:24]
    if not stated:
        return Findings()
    words = {term for term in wanted if not is_number(term)} - {t for q in stated for t in terms(q.text)}
    sourced = {p: quantities.find(p.text) for p in near}
    asked = quantities.find(given)
    homes = {figure: _home(figure, words, sourced, evidence) for figure in stated}
    inputs = [figure for figure in stated if homes[figure] or any(map(figure.states, asked))]
    mismatches, confirmed, passages = [], set(), []
    for figure in stated:
        home = homes[figure]
        rival = _rival(figure, stated, words, sourced)
        if rival and (home is None or _share(words, home) < 0.3 * _share(words, rival[0])):
            reason = f"The source says {rival[1].text}, not {figure.text}."
            mismatch = Mismatch("figure_differs", reason, (rival[0],), "extraction_parsing")
        elif figure in inputs:
            confirmed.update(terms(figure.text))
            passages += [home] if home else []
            continue
        else:
            mismatch = Mismatch("figure", f"No source gives the figure {figure.text.rstrip('.')}.")
        if home is None and _DERIVED.search(f"{text} {given}"):
            pool = inputs if len(inputs) > 1 else [*inputs, *(q for p in near[:4] for q in sourced[p])][:8]
            if any(map(figure.covers, _results(pool))):
                confirmed.update(terms(figure.text))
                continue
            if len(inputs) > 1 and len(inputs) == len(stated) - 1 and _TOTAL.search(text):
                reason = f"{figure.text} does not follow from {' and '.join(q.text for q in inputs)}."
                mismatch = Mismatch("arithmetic", reason, tuple(filter(None, map(homes.get, inputs))), "calculation")
        mismatches.append(mismatch)
    return Findings(tuple(mismatches), frozenset(confirmed), tuple(passages))


def _home(figure: Quantity, words: set[str], near: dict[Passage, list[Quantity]], evidence: Evidence) -> Passage | None:
    """The passage that gives a figure, and shares most of the claim's words."""
    homes = [p for p, found in near.items() if any(map(figure.states, found))]
    for term in filter(is_number, terms(figure.text)):
        spelled = sorted(evidence.containing(term), key=lambda p: -len(words.intersection(p.terms)))[:8]
        homes += [p for p in spelled if any(map(figure.states, quantities.find(p.text)))]
    return max(homes, key=lambda p: _share(words, p), default=None)


def _rival(
    figure: Quantity, stated: list[Quantity], words: set[str], near: dict[Passage, list[Quantity]]
) -> tuple[Passage, Quantity] | None:
    """A passage that says what the claim says, with another figure in that place."""
    for passage, found in near.items():
        if (
            not passage.opinion
            and len(words) > 1
            and _share(words, passage) >= 0.7
            and not any(map(figure.states, found))
        ):
            for other in found:
                if figure.rivals(other) and not any(q.states(other) for q in stated):
                    return passage, other
    return None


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


def _negation(text: str, wanted: set[str], near: list[Passage]) -> Iterator[Mismatch]:
    """The same words as a source, with a "not" more or less."""
    twins = [p for p in near if len(wanted) > 1 and wanted <= set(p.terms) and len(p.terms) <= len(wanted) + 2]
    if (
        twins
        and not _CONTRAST.search(text)
        and all(_denies(p, wanted) != negated(text) and not p.piece.field for p in twins)
    ):
        yield Mismatch("negation", "The source says the opposite.", (twins[0],), "source_misuse")


def _denies(passage: Passage, wanted: set[str]) -> bool:
    """Whether a clause that shares words with the claim is negated. "It tasted flat, no sugar" is not."""
    return any(negated(clause) and not wanted.isdisjoint(terms(clause)) for clause in re.split("[,;]", passage.text))


def _names(text: str, evidence: Evidence, given: str) -> Iterator[Mismatch]:
    known = set(terms(" ".join([given, *(figure.text for figure in quantities.find(text))])))
    for name in names(_LABEL.sub("", text)):
        if name.lower() in word_set("months"):
            continue  # Sources write months in many ways, and the day and the year are checked as figures.
        parts = [term for term in content_terms(re.sub(r"-[a-z]+", "", name)) if len(term) > 1 and not is_number(term)]
        unseen = [term for term in parts if term not in known and not mentioned(term, evidence)]
        if unseen and 2 * len(unseen) >= len(parts) and not abbreviated(name, evidence):
            yield Mismatch("name", f"No source mentions {name}.")


def mentioned(term: str, evidence: Evidence) -> bool:
    """Whether a source has the term, or the place or people that it derives from, as "Libyan" and "Libya" do."""
    roots = {term, *(term.removesuffix(ending) for ending in _PEOPLES)}
    return term in evidence or any(root + ending in evidence for root in roots if len(root) > 3 for ending in _PEOPLES)


def abbreviated(name: str, evidence: Evidence) -> bool:
    """Whether a source has the name's initials or a two-letter code for it, or spells out a name that is initials."""
    if name.isupper() and 1 < len(name) < 8:
        return _spelled_out(name, evidence)
    words = [word for word in name.split() if word[0].isupper()]
    if not words:
        return False
    codes = ["".join(word[0] for word in words)] if len(words) > 1 else [name[0] + letter for letter in name[1:]]
    return any(
        re.search(rf"\b{re.escape(code.upper())}\b", passage.text)
        for code in codes
        for passage in evidence.containing(code.lower())[:5]
    )


def _spelled_out(initials: str, evidence: Evidence) -> bool:
    gap = r"[a-z]+[ -](?:(?:of|and|for|the) )*"
    expansion = re.compile(rf"\b{gap.join(map(re.escape, initials))}[a-z]")
    return any(expansion.search(step.output, 0, _MOST_SCANNED) for step in list(evidence.steps.values())[-50:])


def _quotations(text: str, evidence: Evidence, given: str) -> Iterator[Mismatch]:
    for quotation in _QUOTATION.findall(text):
        wanted = terms(quotation)
        if len(wanted) > 2 and not set(wanted) <= set(terms(given)):
            near = evidence.search(wanted, 3)
            if not any(set(wanted) <= set(terms(read(evidence.around(passage)))) for passage in near):
                yield Mismatch("quotation", "No source has the quoted words.", fault="source_misuse")
