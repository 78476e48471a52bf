"""What can be measured about a claim and its evidence without a model."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from drift_otel.engine.evidence import Evidence, Passage
from drift_otel.judges import exact, premise
from drift_otel.judges.mismatch import Findings, Kind
from drift_otel.text.lexicon import pattern
from drift_otel.text.words import content_terms, has_cjk, is_number, names, negated, terms

Signals = dict[str, float]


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


def compare(claim: str, evidence: Evidence, question: str = "") -> Comparison:
    said = content_terms(claim)
    wanted = set(said)
    cover, context = premise.select(wanted, evidence)
    findings = exact.check(claim, evidence, question)
    known = findings.confirmed | (wanted & set(terms(question)))
    unsourced = [term for term in dict.fromkeys(said) if term not in evidence and term not in known]

    def share(of: set[str], passages: Iterable[Passage]) -> float:
        held = findings.confirmed.union(*((*p.terms, *terms(p.title)) for p in passages))
        return len(of & held) / len(of) if of else 1.0

    pairs = set(itertools.pairwise(said))
    sourced_pairs = {pair for passage in context for pair in itertools.pairwise(passage.terms)}
    kinds = {mismatch.kind for mismatch in findings.mismatches}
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
        "length": math.log1p(len(wanted) / per_word),
        "negated": float(negated(claim)),
        "negation_differs": float(bool(cover) and negated(claim) != negated(cover[0].text)),
        "evaluative": float(pattern("evaluative").search(claim) is not None),
        "from_record": float(any(passage.piece.field for passage in context)),
        **{kind: float(kind in kinds) for kind in get_args(Kind)},
    }
    return Comparison(claim, cover, context, findings, unsourced, signals)


def _longest_run(said: list[str], unsourced: set[str]) -> int:
    return max((len(list(run)) for out, run in itertools.groupby(said, unsourced.__contains__) if out), default=0)
