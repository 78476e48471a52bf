"""Checks that need no model, and that a small model gets wrong: figures, dates, arithmetic, names and quotations."""

import re
from collections.abc import Iterator

from drift_otel.engine.evidence.index import Evidence, read
from drift_otel.judges.checks import fields, figures, schedule, wording
from drift_otel.judges.checks.mismatch import Findings, Mismatch
from drift_otel.text import dates, quantities
from drift_otel.text.lexicon import word_set
from drift_otel.text.words import content_terms, has_cjk, is_english, is_number, names, term_set, terms

_QUOTATION = re.compile(r'["“]([^"“”]{0,300})["”]')
_LABEL = re.compile(r"^[^:.]{1,40}: (?=[A-Z])|(?<=; )[^:.;]{1,40}: ")
_NUMBERING = re.compile(
    r"(?:\b(?:steps?|passages?|sources?|method|option|out of) \d+(?: and \d+)?|\b\d+ steps\b|(?<![\d(])\b\d\))", re.I
)
_MOST_SCANNED = 100_000
_PEOPLES = ("", "a", "n", "an", "ian", "es", "ish", "i")


def check(text: str, evidence: Evidence, given: str = "", around: figures.Around | None = None) -> Findings:
    """`given` is the question, whose own names and figures need no source."""
    around = around or figures.Around(given)
    text = _NUMBERING.sub(" ", text)
    wanted = set(content_terms(text))
    near = evidence.search(wanted, 12)
    found = fields.check(text, evidence) + schedule.check(text, evidence)
    given = " ".join([given, *sorted(found.confirmed)])
    worded = (*wording.check(text, near), *_names(text, evidence, given), *_quotations(text, evidence, given))
    return found + figures.check(text, near, evidence, given, around) + Findings(worded)


def _names(text: str, evidence: Evidence, given: str) -> Iterator[Mismatch]:
    if not is_english(text) and not has_cjk(text):
        return  # Other languages capitalise other words.
    known = set(terms(" ".join([given, *(figure.text for figure in quantities.find(text))])))
    for name in names(_LABEL.sub("", text)):
        bare = re.sub("['’]s$|(?<=day)s$", "", name).lower()
        if dates.month(bare) or bare in schedule.DAYS or bare in word_set("initials"):
            continue  # Sources write dates in many ways, and the day and the year are checked as figures.
        if name.isupper() and re.search(rf"\d ?{re.escape(name)}\b", text):
            continue  # A unit.
        parts = [term for term in content_terms(re.sub(r"-[a-z]+", "", name)) if len(term) > 1 and not is_number(term)]
        parts = [term for term in parts if term not in term_set("beside_name")] or parts
        unseen = [term for term in parts if term not in known and not mentioned(term, evidence)]
        run_together = terms(re.sub(r"\W", "", name))
        if run_together and all(term in evidence for term in run_together):
            continue
        if unseen and 2 * len(unseen) >= len(parts) and not abbreviated(name, evidence):
            glossed = f"({name})" in text and text.count(name) == 1  # Another name for what was just named.
            yield Mismatch("gloss" if glossed else "name", f"No source mentions {name}.")


def mentioned(term: str, evidence: Evidence) -> bool:
    """Whether a source has the term, or the place or people that it derives from, as "Libyan" and "Libya" do."""
    roots = {term, *(term.removesuffix(ending) for ending in _PEOPLES)}
    if term in evidence or evidence.names_site(term):
        return True
    return any(root + ending in evidence for root in roots if len(root) > 3 for ending in _PEOPLES)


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
        for term in terms(code)
        for passage in evidence.containing(term)[:5]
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
