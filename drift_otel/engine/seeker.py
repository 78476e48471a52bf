"""The Support Seeker: has the judge grade claims, then holds every verdict to the evidence rules."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from drift_otel.engine.case import Case, Entry
from drift_otel.engine.claims.lineage import specifics
from drift_otel.engine.evidence.index import Evidence, Passage
from drift_otel.errors import JudgeError
from drift_otel.model.report import Citation, Verdict
from drift_otel.model.tools import argument_text, purpose
from drift_otel.text.lexicon import word_set
from drift_otel.text.sentences import shorten
from drift_otel.text.words import content_terms, terms

if TYPE_CHECKING:
    from drift_otel.engine.judge import Judge

_OPERAND = re.compile(r"(?:= |[+*] ?| [-/] |\(|\")([1-9]\d{2,11})(?=\s|$|[+*/)\"])")

MOST_CLAIMS = 500
OUT_OF_TIME = Verdict(support="unchecked", reason="The audit ran out of time before it reached this claim.")
_SHORTEST_CONTEXT = 1500
"""A prompt longer than this is taken to carry its own sources."""


def seek(case: Case, judge: "Judge", entries: Sequence[Entry]) -> list[Verdict]:
    verdicts = judge.grade(case, entries[:MOST_CLAIMS]) if entries else []
    if len(verdicts) != len(entries[:MOST_CLAIMS]):
        raise JudgeError(f"it graded {len(verdicts)} of {len(entries)} claims")
    beyond = Verdict(support="unchecked", reason=f"Only the first {MOST_CLAIMS} claims of a text are checked.")
    checked = [_enforce(case, entry, verdict) for entry, verdict in zip(entries, verdicts, strict=False)]
    return checked + [beyond] * (len(entries) - len(checked))


def has_sources(evidence: Evidence) -> bool:
    """Whether the record shows the agent being given anything to go on."""
    return any(s.kind != "user" or len(s.output) > _SHORTEST_CONTEXT for s in evidence.steps.values())


def _enforce(case: Case, entry: Entry, verdict: Verdict) -> Verdict:
    evidence = case.evidence
    citations = tuple(c for c in verdict.citations if _occurs(evidence, c))
    verdict = verdict.model_copy(update={"citations": citations})
    if verdict.support in ("direct", "conflicting"):
        if not citations:
            return _weak(verdict, "The judge gave no quote that occurs in the evidence.")
        if _needs_opinion(evidence, entry, citations):
            does = "says so" if verdict.support == "direct" else "disagrees"
            return _weak(verdict, f"Only another model's opinion {does}, and no source.")
    if verdict.support == "missing":
        if evidence.gaps:
            gap = evidence.gaps[0]
            return _unchecked(f"It may rest on step {gap.id} ({gap.name or gap.kind}), but {gap.gap.rstrip('.')}.")
        if not has_sources(evidence):
            return _unchecked("No tool call or source was recorded, so there is nothing to check it against.")
    if verdict.support == "direct":
        if operand := _unsourced_operand(evidence, citations[0], case.question):
            return _weak(verdict, f"It was computed from {operand}, which no source gives.")
        if entry.urls and (doubt := _doubt_about_links(entry, evidence)):
            return _weak(verdict, doubt)
    return verdict


def _needs_opinion(evidence: Evidence, entry: Entry, citations: Sequence[Citation]) -> bool:
    """Whether the quotes from real sources leave out a part of the claim that a model's opinion supplies."""
    opinions = [c for c in citations if evidence.of(c.step_id)[0].opinion]
    sourced, opined = (
        {term for c in quotes for term in content_terms(c.text or c.quote)}
        for quotes in ([c for c in citations if c not in opinions], opinions)
    )
    supplied = (opined - sourced).intersection(content_terms(entry.text))
    return len(opinions) == len(citations) or len(supplied) > 1 or not supplied.isdisjoint(specifics(entry.text))


def _unsourced_operand(evidence: Evidence, citation: Citation, question: str) -> str:
    """A figure that the agent typed into the code whose output is cited, and that came from nowhere."""
    step = evidence.steps[citation.step_id]
    if step.kind != "tool" or purpose(step.name) != "compute":
        return ""
    for operand in _OPERAND.findall(argument_text(step.input)):
        (term,) = terms(operand)
        sourced = any(passage.step is not step for passage in evidence.containing(term))
        if not (sourced or term in terms(question) or term in word_set("constants") or not term.strip("01")):
            return str(operand)
    return ""


def _doubt_about_links(entry: Entry, evidence: Evidence) -> str:
    """Each cited address must have come from a tool, and the pages must say it between them."""
    pages: list[Passage] = []
    for url in entry.urls:
        if not (steps := evidence.steps_with(url)):
            return f"It cites {shorten(url, 80)}, which no tool returned."
        returned = [passage for step in steps for passage in evidence.of(step)]
        pages += [passage for passage in returned if passage.piece.document.url in ("", url)] or returned
    wanted = set(content_terms(entry.text))
    stated = wanted & {term for passage in pages for term in (*passage.terms, *content_terms(passage.title))}
    if len(stated) < min(0.6 * len(wanted), sum(term in evidence for term in wanted)):
        return f"It cites {shorten(entry.urls[0], 80)}, but that page does not say so."
    return ""


def _occurs(evidence: Evidence, citation: Citation) -> bool:
    return bool(citation.quote and evidence.of(citation.step_id)) and (
        citation.quote in evidence.steps[citation.step_id].output
    )


def _weak(verdict: Verdict, reason: str) -> Verdict:
    return verdict.model_copy(update={"support": "weak", "reason": reason, "risk": 0.0, "fault": "source_verification"})


def _unchecked(reason: str) -> Verdict:
    return Verdict(support="unchecked", reason=reason)
