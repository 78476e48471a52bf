"""Holds a claim to a record's yes, no and null fields, which a model reads as if naming a thing affirmed it."""

import re
from collections import defaultdict

from drift_otel.engine.evidence.index import Evidence, Passage
from drift_otel.judges.checks.mismatch import Findings, Kind, Mismatch
from drift_otel.text.lexicon import pattern, word_set
from drift_otel.text.words import names, negated, terms

_CLAUSE = re.compile(
    r"[;:]|\b(?:but|while|whereas|although|though|yet|with|making|which|because|since|as (?=it|they))\b"
    r"|(?=\b(?:without|rather than)\b)|(?:,|\band) (?=(?:it|they|there|the \w+ (?:is|are|has|does)"
    r"|is|are|has|have|does|do|no|not|also|[a-z]+s (?:an?|free)|offers|provides|accepts|allows)\b)",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"(?:\bnot|n['’]t) (?:\w+ly )?(?:available|offered|provided|accepted|allowed|possible|supported|enabled|included)"
    r"|unavailable|\b(?:is|are)(?: not|n['’]t)\W*$",
    re.IGNORECASE,
)
_IDIOM = re.compile(r"\ba lot\b|\blots of\b", re.IGNORECASE)


def check(text: str, evidence: Evidence) -> Findings:
    found = Findings()
    said = set(terms(text))
    for clause in _CLAUSE.split(_plain(text, evidence)):
        if not pattern("unknown").search(clause):
            for subject, (position, fields) in _mentioned(clause, evidence).items():
                denied = (
                    negated(clause[:position].replace("rather than", "not"))
                    or _DENIED_AFTER.search(clause, position) is not None
                )
                found += _compare(subject, denied, _of_named_record(fields, said), said, evidence)
    return found


def _plain(text: str, evidence: Evidence) -> str:
    """Without names and idioms, as "Garden Street" is not about the field `garden`."""
    for name in names(text):
        if " " in name and not all(map(evidence.flags, terms(name))):
            text = text.replace(name, " ")
    return _IDIOM.sub(" ", text)


def _mentioned(clause: str, evidence: Evidence) -> dict[str, tuple[int, list[Passage]]]:
    """The subjects of the fields that a clause names, each with its place in the clause and those fields."""
    found: defaultdict[str, list[Passage]] = defaultdict(list)
    for passage in dict.fromkeys(p for term in terms(clause) for p in evidence.flags(term)):
        found[_subject(passage, evidence)].append(passage)
    places = {subject: _place(subject, clause) for subject in found if subject}
    return {subject: (place, found[subject]) for subject, place in places.items() if place is not None}


def _subject(passage: Passage, evidence: Evidence) -> str:
    """What a field is about: "pets" for `hotel_allows_pets`, where other keys begin with "hotel" too."""
    assert passage.piece.field is not None
    first, *rest = passage.piece.field.keys[-1].split()
    keys = {
        p.piece.field.keys[-1]
        for term in terms(first)
        for p in evidence.containing(term)
        if p.piece.field and p.piece.field.keys
    }
    shared = rest and sum(key.startswith(f"{first} ") for key in keys) > 1
    return " ".join(word for word in (rest if shared else [first, *rest]) if word not in word_set("flag_words"))


def _place(subject: str, clause: str) -> int | None:
    wanted = {"".join(terms(subject.replace(" ", "")))}
    if subject.split()[-1] not in word_set("stop"):
        wanted.add("".join(terms(subject)))
    words = list(re.finditer(r"\w+(?:-\w+)?", clause))
    for index, word in enumerate(words):
        for last in words[index : index + len(subject.split())]:
            phrase = clause[word.start() : last.end()]
            if wanted & {"".join(terms(phrase)), "".join(terms(phrase.replace(" ", "")))}:
                return word.start()
    return None


def _of_named_record(fields: list[Passage], said: set[str]) -> list[Passage]:
    return [p for p in fields if p.title and said.issuperset(terms(p.title))] or fields


def _compare(subject: str, denied: bool, fields: list[Passage], said: set[str], evidence: Evidence) -> Findings:
    values = [p.piece.field.value for p in fields if p.piece.field]
    for passage, value in zip(fields, values, strict=True):
        if value is not None and (value is False) == denied:
            return Findings(confirmed=frozenset(terms(subject)), passages=(passage,))
    if not denied and _in_prose(subject, evidence):
        return Findings()
    if values[0] is None:
        reason = f"The record leaves “{subject}” unknown."
        return Findings((Mismatch("unknown_field", reason, (fields[0],), "unsupported_commitment"),))
    reason = f"The record says “{fields[0].text}”."
    kind: Kind = "trait" if _is_trait(fields[0], said) else "field"
    return Findings((Mismatch(kind, reason, (fields[0],), "entity_attribute_mapping"),))


def _is_trait(passage: Passage, said: set[str]) -> bool:
    """Whether it is one word of a group that the claim does not name. A "quiet evening" need not mean `mood.quiet`."""
    assert passage.piece.field is not None
    keys = passage.piece.field.keys
    return len(keys) > 2 and " " not in keys[-1] and said.isdisjoint(terms(keys[-2])[-1:])


def _in_prose(subject: str, evidence: Evidence) -> bool:
    """Whether some other text speaks of the subject, so that the claim need not rest on the field."""
    wanted = terms(subject)
    others = (p for p in evidence.containing(wanted[0]) if p not in evidence.flags(wanted[0])) if wanted else ()
    return any(_place(subject, _plain(p.text, evidence)) is not None for p in others)
