"""Runs the stages over a run, handoff by handoff, and writes the report."""

import logging
import traceback
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from drift_otel.engine import seeker, segment, tracer
from drift_otel.engine.case import Case
from drift_otel.engine.claims import delivery
from drift_otel.engine.claims.ledger import Entry, Ledger
from drift_otel.engine.decision import decide
from drift_otel.engine.judge import Judge
from drift_otel.errors import JudgeError
from drift_otel.model.report import BEST_TO_WORST, Checkpoint, Claim, Report, Sentence, Status, Verdict
from drift_otel.model.run import Run, Step
from drift_otel.text.secrets import scrub

MOST_STEPS = 20_000
MOST_CHARACTERS = 64_000_000
LONGEST_DELIVERY = 500_000
"""Characters in one answer or one sub-agent's report."""

_MOST_SHOWN = 1_000_000
_log = logging.getLogger("drift_otel")
_NOT_GRADED = Verdict(support="unchecked", reason="A guess that the agent dropped; nothing rests on it.")


def audit(run: Run, judge: Judge, case: Case | None = None) -> Report:
    """The report on a run's final answer. A stage that fails gives `unchecked`, not an exception.

    Pass the same `case` for each snapshot of a growing run; each snapshot must begin with the steps of the last.
    """
    return _guarded(run, judge, case or Case(), run.answer)


def checkpoint(run: Run, judge: Judge, case: Case | None = None) -> Report:
    """The report on the handoff that ends `run`. It covers that agent's spans alone."""
    return _guarded(run, judge, case or Case(), run.steps[-1])


def grade(claim: str, evidence: Sequence[str], judge: Judge) -> Verdict:
    """One claim against texts. A citation's step id is the index of its text."""
    case = Case()
    for index, text in enumerate(evidence):
        case.take(Step(str(index), "source", text))
    if not evidence:
        return Verdict(support="missing", reason="No evidence was given.", risk=1.0)
    try:
        (verdict,) = seeker.seek(case, judge, [Entry("c1", scrub(claim), role="claim")])
        return verdict or Verdict(support="unchecked", reason="The text makes no claim of fact.")
    except JudgeError as error:
        return Verdict(support="unchecked", reason=_failure(error))


def unchecked(run: Run, judge_name: str, reason: str) -> Report:
    """The report on a run that could not be audited."""
    answer = scrub(run.answer.output[:_MOST_SHOWN]) if run.answer else ""
    return Report(
        id=run.id,
        judge=judge_name,
        decision="unchecked",
        reason=reason,
        question=scrub(run.question[:_MOST_SHOWN]),
        answer=answer,
        sentences=_ungraded(answer),
        notes=run.notes,
    )


def _guarded(run: Run, judge: Judge, case: Case, target: Step | None) -> Report:
    if len(run.steps) > MOST_STEPS or sum(len(s.input) + len(s.output) for s in run.steps) > MOST_CHARACTERS:
        limits = f"{MOST_STEPS:,} steps or {MOST_CHARACTERS:,} characters"
        return unchecked(run, judge.name, f"The run is over the limit of {limits}.")
    if any(len(s.output) > LONGEST_DELIVERY for s in run.steps if s.kind in ("handoff", "answer")):
        return unchecked(
            run, judge.name, f"An answer or a report is over the limit of {LONGEST_DELIVERY:,} characters."
        )
    with case.lock:
        try:
            return _report(run, judge, case, target)
        except Exception as error:
            return unchecked(run, judge.name, _failure(error))


def _report(run: Run, judge: Judge, case: Case, target: Step | None) -> Report:
    if not case.steps and not any(step.span for step in run.steps) and not (target and target.kind == "handoff"):
        run = judge.segment(case, run)
    for step in run.steps:
        if step.id not in case.span_of:
            taken = case.take(step)
            if step.kind == "handoff":
                case.checkpoints[step.id] = _checkpoint(case, judge, taken)
    target = target and case.steps[target.id]
    steps = [case.steps[s.id] for s in run.steps if target is None or target.kind == "answer" or s.within(target.agent)]
    spans = segment.describe(steps, lambda step: case.span_of[step.id], case.evidence.failed)

    ledger, path = Ledger(case.ledger), []
    if target is None:
        point = None
        claims = [_claim(entry, "consequential", False) for entry in ledger.values()]
    else:
        point = case.checkpoints.get(target.id) or _checkpoint(case, judge, target, ledger)
        path = [claim.id for claim in point.claims if claim.on_path]
        claims = list(point.claims)
        if target.kind == "answer":
            shown = {claim.id: claim for claim in claims}
            claims = [shown.get(e.id) or _claim(e, "consequential", False) for e in ledger.values()]
    decision, reason = (point.decision, point.reason) if point else ("unchecked", _no_answer(run))
    try:
        spans = judge.trace(case, spans, ledger, path)
    except Exception as error:
        decision, reason = ("block", reason) if decision == "block" else ("unchecked", _failure(error))
        case.notes.append(f"The errors could not be traced. {_failure(error)}")

    errors = tuple(span.id for span in spans if span.kind == "harmful")
    return Report(
        id=run.id,
        judge=judge.name,
        decision=decision,
        reason=reason,
        risk=max((claim.risk for claim in claims if claim.on_path), default=0.0),
        question=case.task(target) if target else case.question,
        answer=target.output if target else "",
        sentences=case.sentences[target.id] if target else (),
        spans=tuple(spans),
        claims=tuple(claims),
        checkpoints=tuple(case.checkpoints[step.id] for step in steps if step.id in case.checkpoints),
        error_span_ids=errors,
        first_error_span_id=errors[0] if errors else None,
        notes=tuple(dict.fromkeys([*run.notes, *case.notes])),
        tokens=case.tokens,
    )


def _checkpoint(case: Case, judge: Judge, step: Step, ledger: Ledger | None = None) -> Checkpoint:
    """Judges a handoff into the run's ledger, or an answer into a copy of it, as an answer may yet be revised."""
    ledger = case.ledger if ledger is None else ledger
    claims: list[Claim] = []
    try:
        entries = _graded(case, judge, judge.keep(case, step), ledger)
        path = tracer.path_from(ledger, entries)
        final = {entry.id for entry in entries if entry.places} if step.kind == "answer" else set()
        claims = [_claim(ledger[i], "finalized" if i in final else "consequential", True) for i in path]
        case.sentences[step.id] = _sentences(step, entries)
        decision, reason = decide(claims, step, case.evidence)
    except Exception as error:
        decision, reason = "unchecked", _failure(error)
        case.sentences[step.id] = _ungraded(step.output)
    span_id = case.span_of[step.id]
    return Checkpoint(
        step_id=step.id, span_id=span_id, agent=step.agent, decision=decision, reason=reason, claims=tuple(claims)
    )


def _graded(case: Case, judge: Judge, drafts: Sequence[Entry], ledger: Ledger) -> list[Entry]:
    """The drafts that claim something, graded and in the ledger.

    Later evidence can clear an earlier flag, so the doubtful claims that they rest on are graded again.
    """
    own = {draft.id for draft in drafts}
    inherited = tracer.reached(ledger, (other for draft in drafts for other in draft.rests_on))
    candidates = [*drafts, *(ledger[i] for i in inherited if i not in own)]
    settled = [entry.role == "guess" or (entry.direct and not case.evidence.superseded) for entry in candidates]
    verdicts = iter(seeker.seek(case, judge, [e for e, done in zip(candidates, settled, strict=True) if not done]))
    entries = []
    for index, entry in enumerate(candidates):
        verdict = None if settled[index] else next(verdicts)
        if entry.verdict and verdict in (None, seeker.OUT_OF_TIME):
            verdict = entry.verdict
        if verdict or entry.role == "guess":
            admitted = ledger.admit(replace(entry, verdict=verdict))
            entries += [admitted] * (index < len(drafts))
    return [ledger.admit(entry) for entry in tracer.linked(ledger, entries)]


def _sentences(step: Step, entries: Sequence[Entry]) -> tuple[Sentence, ...]:
    claims: defaultdict[int, list[Entry]] = defaultdict(list)
    for entry in entries:
        for place in (place for place in entry.places if place.step_id == step.id):
            claims[place.start].append(entry)

    def sentence(start: int, end: int) -> Sentence:
        grades = (entry.verdict.support for entry in claims[start] if entry.verdict)
        worst = max(grades, key=BEST_TO_WORST.index, default=None)
        return Sentence(start=start, end=end, claim_ids=tuple(entry.id for entry in claims[start]), support=worst)

    return tuple(sentence(part.start, part.end) for part in delivery.read(step.output))


def _ungraded(answer: str) -> tuple[Sentence, ...]:
    """An answer that no judge read is one stretch, so that none of it can be taken to claim nothing."""
    return (Sentence(start=0, end=len(answer), support="unchecked"),) if answer.strip() else ()


def _claim(entry: Entry, status: Status, on_path: bool) -> Claim:
    ungraded = _NOT_GRADED if entry.role == "guess" else Verdict(support="unchecked", reason="The judge failed.")
    return Claim(
        **dict(entry.verdict or ungraded),
        id=entry.id,
        text=entry.text,
        context=entry.context,
        type=entry.type,
        status="tentative" if entry.role == "guess" else status,
        introduced_at=entry.introduced_at,
        consequential_at=entry.consequential_at,
        used_by=entry.used_by,
        rests_on=entry.rests_on,
        on_path=on_path,
    )


def _no_answer(run: Run) -> str:
    gap = next((step.gap for step in run.steps if step.gap), "")
    return f"The run has no final answer to check: {gap.rstrip('.')}." if gap else "The run has no final answer."


def _failure(error: Exception) -> str:
    if isinstance(error, JudgeError):
        return f"The judge failed: {scrub(str(error)).rstrip('.')}."
    _log.debug("The audit failed: %s", scrub("".join(traceback.format_exception(error))))
    return f"The audit failed inside drift-otel ({type(error).__name__})."
