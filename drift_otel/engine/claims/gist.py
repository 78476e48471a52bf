"""The names, figures and words by which a claim is recognised in other words, units or spellings."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from drift_otel.engine.claims.ledger import Entry
from drift_otel.engine.evidence.index import Evidence
from drift_otel.text import dates, quantities
from drift_otel.text.quantities import Quantity
from drift_otel.text.words import content_terms, has_cjk, identifiers, is_number, names, negated, terms

_MOST_READ = 4000
"""Characters of a question or of a call's arguments. They only suggest links, and are not what is graded."""

_known: "ContextVar[dict[tuple[str, bool], Gist]]" = ContextVar("drift_otel_gists")


@dataclass(frozen=True, slots=True)
class Gist:
    words: frozenset[str]
    """Its terms, apart from numbers."""
    names: tuple[tuple[str, ...], ...]
    """Each name or id, as terms."""
    figures: tuple[Quantity, ...]
    is_negated: bool = False

    @property
    def has_values(self) -> bool:
        return bool(self.names or self.figures)

    def gives(self, figure: Quantity) -> bool:
        """In any unit, rounding or spelling."""
        return any(own.states(figure) or figure.states(own) for own in self.figures)

    def mentions(self, name: tuple[str, ...]) -> bool:
        """A name is often shortened to its last word."""
        held = [term in self.words for term in name]
        return held[-1] and 2 * sum(held) >= len(held)

    def beyond(self, other: "Gist") -> "Gist":
        """With only the names and figures that `other` lacks."""
        new_names = (tuple(term for term in name if term not in other.words) for name in self.names)
        new_figures = (figure for figure in self.figures if not other.gives(figure))
        return replace(self, names=tuple(filter(None, new_names)), figures=tuple(new_figures))

    def shares_value(self, other: "Gist") -> bool:
        """Whether `other` has one of this one's names or figures."""
        return any(map(other.mentions, self.names)) or any(map(other.gives, self.figures))

    def values_in(self, other: "Gist") -> bool:
        """Whether `other` has all of them."""
        return all(map(other.mentions, self.names)) and all(map(other.gives, self.figures))


@contextmanager
def kept_in(known: dict[tuple[str, bool], Gist]) -> Iterator[None]:
    """Has each text in the block read only once. `known` is the run's, so that no text outlives its run."""
    token = _known.set(known)
    try:
        yield
    finally:
        _known.reset(token)


def of(text: str, *, is_bare: bool = False) -> Gist:
    known, key = _known.get({}), (text[:_MOST_READ], is_bare)
    if key not in known:
        known[key] = _read(*key)
    return known[key]


def _read(text: str, is_bare: bool) -> Gist:
    text = dates.spelled(text)
    found = [text] if is_bare and not any(map(str.isdigit, text)) else [] if has_cjk(text) else names(text)
    named = [tuple(term for term in content_terms(name) if not is_number(term)) for name in found]
    codes = [code.casefold() for code in identifiers(text)]
    words = frozenset([*(term for term in terms(text) if not is_number(term)), *codes])
    every = dict.fromkeys([*filter(None, named), *((code,) for code in codes)])
    return Gist(words, tuple(every), tuple(quantities.find(text)), negated(text))


def of_claim(entry: Entry) -> Gist:
    return of(entry.said, is_bare=entry.role == "answer")


@dataclass(frozen=True, slots=True)
class Point:
    """What a claim adds to the question. Of a doubted claim, only the part that is in doubt."""

    values: Gist
    """All of the claim's words, with just those names and figures."""
    words: frozenset[str]
    """The words that decide, where no name or figure does."""

    def is_repeated_in(self, text: Gist) -> bool:
        """Whether another text says it too."""
        own = self.values
        if own.is_negated != text.is_negated:
            return False
        if not own.has_values:
            return _most(self.words, text.words, 0.6) and _most(own.words, text.words, 0.5)
        if not own.values_in(text):
            return False
        named = {term for name in own.names for term in name}
        units = {term for figure in own.figures for term in terms(figure.text)}
        subject = own.words - named - units
        shared, others = len(subject & text.words), len(text.words - named - units)
        if own.figures:
            return shared > 0 or others <= 2 or any(map(is_distinctive, own.figures))
        return shared >= min(3, len(subject) / 2) or (others <= 1 and not text.figures)


def point(entry: Entry, asked: Gist, evidence: Evidence) -> Point:
    whole = of_claim(entry)
    new = whole.beyond(asked)
    if entry.role == "answer":  # Its subject is the question's.
        new = replace(new, words=new.words | asked.words)
    if entry.verdict is None or entry.direct:
        return Point(new, whole.words - asked.words or whole.words)
    cited = of(" ".join(citation.text or citation.quote for citation in entry.verdict.citations))
    if not entry.verdict.citations:
        cited = Gist(frozenset(word for word in whole.words if word in evidence), (), ())
    unsourced, unsourced_words = new.beyond(cited), whole.words - cited.words - asked.words
    if unsourced.figures:
        return Point(replace(unsourced, names=(), figures=unsourced.figures[:1]), unsourced_words)
    if unsourced.names:
        return Point(replace(unsourced, names=unsourced.names[:1]), unsourced_words)
    if len(unsourced_words) > 2 and entry.verdict.support != "conflicting":
        return Point(unsourced, unsourced_words)
    return Point(new, unsourced_words or whole.words)


def is_distinctive(figure: Quantity) -> bool:
    """Whether it is unlikely to turn up twice by chance."""
    if figure.kind in ("year", "day", "clock"):
        return False
    return figure.value >= 100 * figure.place or (bool(figure.kind) and figure.value > 10)


def _most(wanted: frozenset[str], held: frozenset[str], share: float) -> bool:
    return len(wanted & held) >= share * len(wanted) > 0
