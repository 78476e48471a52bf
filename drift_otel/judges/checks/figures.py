"""Accounts for each of a claim's figures: a source gives it, it follows from what one gives, or it is at fault."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

from drift_otel.engine.evidence.index import Evidence, Passage
from drift_otel.judges.checks import arithmetic, homes
from drift_otel.judges.checks.derivation import Operands
from drift_otel.judges.checks.mismatch import Findings, Mismatch
from drift_otel.judges.checks.rivals import Rivals
from drift_otel.model.tools import purpose
from drift_otel.text import quantities
from drift_otel.text.lexicon import pattern
from drift_otel.text.quantities import Quantity
from drift_otel.text.words import content_terms, is_number, terms

_MOST_FIGURES = 24
_MOST_ANCHORS = 8
_MOST_FAILURES = 3
"""After so many figures that nothing leads to, the rest of a claim's are not tried. A failure costs most."""
_SHORT_RESULT = 60
"""Passages in a result that is so small that any of its figures may have gone into a sum."""


@dataclass(frozen=True, slots=True)
class Around:
    """What else a figure may have been worked out from."""

    question: str = ""
    terms: frozenset[str] = frozenset()
    """Of the whole answer."""


def check(text: str, near: list[Passage], evidence: Evidence, given: str, around: Around) -> Findings:
    figures = _Figures(text, near, evidence, given, around)
    if figures.derive():
        figures.derive()  # One result may go into another that stands before it.
    return sum(map(figures.check, figures.stated), Findings())


class _Figures:
    def __init__(self, text: str, near: list[Passage], evidence: Evidence, given: str, around: Around) -> None:
        self._text, self._evidence, self._given, self._around = text, evidence, given, around
        self.stated = quantities.find(text)[:_MOST_FIGURES]
        of_figures = {term for figure in self.stated for term in terms(figure.text)}
        words = {term for term in content_terms(text) if not is_number(term)} - of_figures
        self._near = {passage: homes.figures_in(passage) for passage in near} if self.stated else {}
        self._homes = {figure: homes.find(figure, words, self._near, evidence) for figure in self.stated}
        self._rivals = Rivals(text, words, self._near, self._homes)
        asked = quantities.find(given) if self.stated else []
        self._asked = [figure for figure in self.stated if any(map(figure.states, asked))]
        self._inputs = [figure for figure in self.stated if self._homes[figure] or figure in self._asked]
        self._derived: list[Quantity] = []

    def derive(self) -> bool:
        """Notes the figures without a source that may be worked out, and says whether there are any."""
        failures = 0
        for figure in self.stated:
            if failures < _MOST_FAILURES and figure not in (*self._inputs, *self._derived):
                if not self._was_assumed(figure) and self._operands(figure).may_explain(figure):
                    self._derived.append(figure)
                else:
                    failures += 1
        return bool(self._derived)

    def check(self, figure: Quantity) -> Findings:
        home, confirmed = self._homes[figure], frozenset(terms(figure.text))
        if home is None and pattern("derived").search(f"{self._text} {self._given}"):
            nearby = [q for found in list(self._near.values())[:5] for q in found]
            if arithmetic.follows(figure, self._inputs, nearby):
                return Findings(confirmed=confirmed)
        wrong = self._rivals.in_other_column(figure) if home else self._wrong_sum(figure)
        wrong = wrong or self._rivals.in_same_words(figure, is_asked=figure in self._asked)
        if wrong and not (figure in self._derived and self._operands(figure).explain(figure)):
            return Findings((wrong,))
        if misplaced := self._rivals.misplaced(figure):
            return Findings((misplaced,))
        if figure in self._inputs:
            return Findings(confirmed=confirmed, passages=(home,) if home else ())
        unsourced = f"No source gives the figure {figure.text.rstrip('.')}"
        if figure in self._derived:
            return Findings((Mismatch("aside", f"{unsourced}, though it may be worked out."),))
        return Findings((self._rivals.only_count(figure) or Mismatch("figure", f"{unsourced}."),))

    def _wrong_sum(self, figure: Quantity) -> Mismatch | None:
        inputs = self._inputs
        spelled_out = 1 < len(arithmetic.amounts_among(inputs)) == len(inputs) == len(self.stated) - 1
        alike = all(q.kind in ("", figure.kind) for q in inputs)
        if not (spelled_out and alike) or figure in inputs or not pattern("total").search(self._text):
            return None
        reason = f"{figure.text} does not follow from {' and '.join(q.text for q in inputs)}."
        return Mismatch("arithmetic", reason, tuple(filter(None, map(self._homes.get, inputs))), "calculation")

    def _was_assumed(self, figure: Quantity) -> bool:
        """Whether the agent typed it into a calculation, from whose result it would follow in a circle."""
        return figure.value >= 100 and any(map(is_number, self._typed.intersection(terms(figure.text))))

    def _operands(self, figure: Quantity) -> Operands:
        known = [q for q in (*self._inputs, *self._derived) if q != figure]
        shared = self._shared_operands
        return replace(shared, anchors=[*known, *shared.anchors][:_MOST_ANCHORS])

    @cached_property
    def _shared_operands(self) -> Operands:
        results = map(self._evidence.of, self._last_steps)
        short = {p: homes.figures_in(p) for result in results if len(result) <= _SHORT_RESULT for p in result}
        sources = {p: found for p, found in (self._near | short).items() if found}
        question = self._around.question[:2000]
        beside = quantities.find(" ".join(sorted(filter(is_number, self._around.terms - set(terms(self._text))))))
        has_data = not self._evidence.data.isdisjoint(self._last_steps)
        return Operands(self._text, question, quantities.find(question), sources, beside, has_data)

    @cached_property
    def _typed(self) -> set[str]:
        steps = (self._evidence.steps[step_id] for step_id in self._last_steps)
        return {term for step in steps if purpose(step.name) == "compute" for term in terms(step.input[:2000])}

    @property
    def _last_steps(self) -> list[str]:
        return list(itertools.islice(reversed(self._evidence.steps), 4))[::-1]
