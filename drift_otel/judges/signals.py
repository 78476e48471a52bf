"""What can be measured about a claim and its evidence without a model."""

import itertools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from drift_otel.engine.case import Company
from drift_otel.engine.claims.lineage import specifics
from drift_otel.engine.evidence.index import Evidence, Passage
from drift_otel.engine.evidence.provenance import is_yes_no_question
from drift_otel.judges import premise
from drift_otel.judges.checks import exact
from drift_otel.judges.checks.figures import Around
from drift_otel.judges.checks.mismatch import Findings, Kind
from drift_otel.judges.scale import Setting, Signals
from drift_otel.model.tools import purpose
from drift_otel.text import dates
from drift_otel.text.lexicon import pattern
from drift_otel.text.words import content_terms, has_cjk, is_number, language, names, negated, terms, tokens

MOST_IN_BRIEF = 9
"""Terms in a claim that counts as brief."""

_JOINT = re.compile(r"[;,]| (?:and|but|which|who|while|because) ")
_FEWEST_ATTRIBUTES = 5
"""In evidence that counts as a record. A search result has a few null fields too."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """A claim beside the evidence that bears on it."""

    claim: str
    cover: list[Passage]
    """The passages that hold most of its words, best first."""
    context: list[Passage]
    findings: Findings
    unsourced: list[str]
    """Its terms that occur nowhere in the evidence."""
    signals: Signals
    setting: Setting
    translated: bool
    """Whether no source is in its language, so that only names and figures can match."""
    value: str
    """The bare answer that the claim was built around, if any."""
    evidence: Evidence

    @property
    def sources(self) -> list[Passage]:
        """The passages to cite: the best, and those that add more than a stray word to it."""
        left = set(content_terms(self.claim))
        chosen: list[Passage] = []
        for passage in self.cover:
            adds = left.intersection(passage.terms)
            if not chosen or len(adds) > 1 or adds & specifics(self.claim):
                chosen.append(passage)
                left -= adds
        return list(dict.fromkeys([*chosen[:2], *self.findings.passages, *chosen[2:]]))

    @property
    def nearest(self) -> list[Passage]:
        """The passage that comes nearest to a doubtful claim, unless it only shares a stray word."""
        return self.cover[:1] if self.signals["in_best"] >= 0.4 or self._computed else []

    @property
    def _computed(self) -> bool:
        return bool(self.value and self.cover) and purpose(self.cover[0].step.name) == "compute"

    def shortfall(self) -> str:
        """What the evidence lacks, in the claim's own words."""
        if self._computed:
            return "The agent's code gave it, but nothing shows that the code answers the question."
        if self.translated:
            return "The sources are in another language, so little more than its figures could be checked."
        if self.signals["in_context"] < 0.3:
            return "No source says so."
        lacking = [word for word in dict.fromkeys(tokens(self.claim)) if set(terms(word)) & set(self.unsourced)]
        if len(lacking) > 3 or (lacking and has_cjk(self.claim)) or (not lacking and self.signals["in_context"] < 1):
            return "The sources say only part of it."
        if lacking:
            return f"The sources say only part of it; none has {', '.join(f'“{word}”' for word in lacking)}."
        return "The sources have the parts, but none makes this link."


def compare(claim: str, company: Company, evidence: Evidence, question: str, value: str = "") -> Comparison:
    claim = dates.spelled(claim)
    around = Around(question, company.terms)
    if is_yes_no_question(question.strip()):
        question = ""  # What it suggests is the very thing to be shown.
    said = content_terms(claim)
    wanted = set(said)
    key = set(content_terms(value)) - set(terms(question))
    cover, context = premise.select(wanted, evidence, key)
    findings = exact.check(claim, evidence, question, around)
    known = findings.confirmed | (wanted & set(terms(question)))
    unsourced = [term for term in dict.fromkeys(said) if term not in evidence and term not in known]

    def share(of: set[str], passages: Iterable[Passage]) -> float:
        held = findings.confirmed.union(*(p.terms_with_title for p in passages))
        return len(of & held) / len(of) if of else 1.0

    pairs = set(itertools.pairwise(said))
    sourced_pairs = {pair for passage in context for pair in itertools.pairwise(passage.terms)}
    kinds = {mismatch.kind for mismatch in findings.mismatches}
    rest = company.terms - wanted
    per_word = 2 if has_cjk(claim) else 1  # Their terms are overlapping pairs of characters.
    signals = {
        "in_best": share(wanted, cover[:1]),
        "in_two": share(wanted, cover[:2]),
        "in_context": share(wanted, context),
        "in_evidence": 1 - len(unsourced) / max(1, len(wanted)),
        "pairs_in_context": len(pairs & sourced_pairs) / max(1, len(pairs)),
        "names_in_context": share(set(terms(" ".join(names(claim)))) & wanted, context),
        "figures_in_context": share(set(filter(is_number, wanted)), context),
        "unsourced": math.log1p(len(unsourced) / per_word),
        "longest_unsourced": math.log1p(_longest_run(said, set(unsourced)) / per_word),
        "clause_unsourced": float(any(_all_unsourced(part, unsourced) for part in _JOINT.split(claim))),
        "length": math.log1p(len(wanted) / per_word),
        "negated": float(negated(claim)),
        "negation_differs": float(bool(cover) and negated(claim) != negated(cover[0].text)),
        "evaluative": float(pattern("evaluative").search(claim) is not None),
        "rest_unsourced": sum(term not in evidence for term in rest) / (3 + len(rest)),
        "unspaced": float(has_cjk(claim)),
        "unspaced_in_context": has_cjk(claim) * share(wanted, context),
        "from_record": float(any(passage.piece.field for passage in context)),
        **{kind: float(kind in kinds) for kind in get_args(Kind)},
    }
    translated = bool(evidence.languages) and language(claim) not in evidence.languages and signals["in_context"] < 0.7
    # What an agent says of data is mostly its own reading, which shares few words with it.
    steps = {passage.step.id for passage in cover[:2]}
    reads_data = bool(evidence.data & steps if steps else evidence.data) and kinds.isdisjoint(("name", "figure"))
    setting = _setting(claim, company, reads_data or len(evidence.attributes) >= _FEWEST_ATTRIBUTES)
    return Comparison(claim, cover, context, findings, unsourced, signals, setting, translated, value, evidence)


def _setting(claim: str, company: Company, from_record: bool) -> Setting:
    if not company.size:
        return Setting()
    # A long sentence without a name or a figure is commentary, even in a short answer.
    pointed = bool(specifics(claim)) or len(set(content_terms(claim))) <= MOST_IN_BRIEF
    return Setting("record" if from_record else "prose", company.size, company.decisive and pointed)


def _all_unsourced(clause: str, unsourced: list[str]) -> bool:
    said = set(content_terms(clause))
    return len(said) > 1 and said.issubset(unsourced)


def _longest_run(said: list[str], unsourced: set[str]) -> int:
    return max((len(list(run)) for out, run in itertools.groupby(said, unsourced.__contains__) if out), default=0)
