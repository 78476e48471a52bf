"""Runs the stages over a run, handoff by handoff, and writes the report."""

from collections.abc import Sequence

from drift_otel.engine import attempts, drafts, seeker, segment, tracer, writes
from drift_otel.engine.case import Case
from drift_otel.engine.checkpoint import Judged, begin_write, examine, failure, finish_writes, text_of, ungraded
from drift_otel.engine.claims import gist, listing
from drift_otel.engine.claims.ledger import Entry
from drift_otel.engine.claims.listing import Standing
from drift_otel.engine.judge import Judge
from drift_otel.engine.tracer import Mark
from drift_otel.errors import JudgeError
from drift_otel.model.report import Checkpoint, Claim, Report, Verdict
from drift_otel.model.run import Run, Step
from drift_otel.model.tools import ALREADY_DONE, is_refused, is_second_try
from drift_otel.text.secrets import scrub

MOST_STEPS = 20_000
MOST_CHARACTERS = 64_000_000
LONGEST_DELIVERY = 500_000
"""Characters in one answer or one sub-agent's report."""

_MOST_SHOWN = 1_000_000


def audit(run: Run, judge: Judge, case: Case | None = None) -> Report:
    """The report on a run's final answer. A stage that fails gives `unchecked`, not an exception.

    Pass the same `case` for each snapshot of a growing run; each snapshot must begin with the steps of the last.
    """
    return _guarded(run, judge, case or Case(), run.answer)


def checkpoint(run: Run, judge: Judge, case: Case | None = None) -> Report:
    """The report on the last step: a handoff, with its agent's spans alone, a write that is yet to run, or a draft."""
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
        return Verdict(support="unchecked", reason=failure(error))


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
        sentences=ungraded(answer),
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
    if target and target.kind == "tool" and len(target.input) > LONGEST_DELIVERY:
        return unchecked(run, judge.name, f"The call is over the limit of {LONGEST_DELIVERY:,} characters.")
    with case.lock, gist.kept_in(case.scratch.setdefault("gists", {})):
        if case.is_half_read:
            return unchecked(run, judge.name, case.failure)
        try:
            return _report(run, judge, case, target)
        except Exception as error:
            case.failure = failure(error)
            return unchecked(run, judge.name, case.failure)


def _report(run: Run, judge: Judge, case: Case, target: Step | None) -> Report:
    if target and target.span == drafts.SPAN:
        _take_steps(Run(run.id, run.steps[:-1]), judge, case, None)
        return drafts.report(run.id, case, judge, target)
    if not case.steps and not any(step.span for step in run.steps) and not (target and target.kind != "answer"):
        run = judge.segment(case, run)
    _take_steps(run, judge, case, target)
    target = target and case.steps[target.id]
    is_handoff = target is not None and target.kind == "handoff"
    steps = [case.steps[s.id] for s in run.steps if not (target and is_handoff) or s.within(target.agent)]

    if target is None:
        judged, marks = None, _marks_without_answer(case, judge)
    else:
        if target.kind == "answer":
            case.judged[target.id] = examine(case, judge, target)
        finish_writes(case, judge)
        judged = case.judged[target.id]
        marks = judged.marks
    finish_writes(case, judge)
    checkpoints = _checkpoints(case, steps)
    claims = (
        list(judged.checkpoint.claims) if judged and target and target.kind != "answer" else _whole_ledger(case, judged)
    )
    spans = segment.describe(steps, lambda step: case.span_of[step.id], case.evidence.failed)
    spans = tracer.marked(case, spans, marks, judged.shown_as if judged else {})
    harmful = {span.id for span in spans if span.kind == "harmful"}
    errors = tuple(dict.fromkeys(span for mark in marks if (span := case.span_of[mark.step_id]) in harmful))
    return Report(
        id=run.id,
        judge=(judged and judged.checkpoint.judge) or judge.name,
        judge_reason=judged.checkpoint.judge_reason if judged else "",
        decision=judged.checkpoint.decision if judged else "unchecked",
        reason=judged.checkpoint.reason if judged else _no_answer(run),
        risk=max((claim.risk for claim in claims if claim.on_path), default=0.0),
        question=case.task(target) if target else case.question,
        answer=text_of(target) if target else "",
        sentences=judged.sentences if judged else (),
        spans=tuple(spans),
        claims=tuple(claims),
        checkpoints=checkpoints,
        attempts=judged.checkpoint.attempt if judged else 1,
        repair=attempts.repair(judged.checkpoint, checkpoints)
        if judged and judged.checkpoint.kind != "write"
        else None,
        error_span_ids=errors,
        first_error_span_id=errors[0] if errors else None,
        notes=tuple(dict.fromkeys([*run.notes, *case.notes])),
        tokens=case.tokens,
    )


def _take_steps(run: Run, judge: Judge, case: Case, target: Step | None) -> None:
    """Adds the steps that are new, and judges the checkpoints among them, each as things stood at the time."""
    step_ids, due = {step.id for step in run.steps}, writes.due(run.steps)
    case.is_half_read = True
    for step in run.steps:
        if step.id in case.steps and step.id not in case.proposed:
            continue
        if step is target and step.kind == "tool":
            begin_write(case, judge, step, has_run=False)
            continue
        if step.id in due and step.id not in case.proposed and len(step.input) <= LONGEST_DELIVERY:
            begin_write(case, judge, step, has_run=True)
        taken = case.take(step)
        if step.kind == "handoff" or attempts.was_sent_back(step, step_ids):
            case.judged[step.id] = examine(case, judge, taken)
    case.is_half_read = False


def _checkpoints(case: Case, steps: Sequence[Step]) -> tuple[Checkpoint, ...]:
    """A call that only its name shows to be a write is left out, if it made no claim."""
    found, step_ids = [], {step.id for step in steps}
    for step in (step for step in steps if step.id in case.judged):
        point = case.judged[step.id].checkpoint
        if attempts.was_sent_back(step, step_ids):
            found.append(point.model_copy(update={"outcome": "sent_back"}))
        elif is_refused(step):
            reason = ALREADY_DONE if is_second_try(step) else point.reason
            found.append(point.model_copy(update={"outcome": "refused", "reason": reason}))
        elif step.kind == "handoff" or (
            step.kind == "tool" and (point.claims or point.decision != "pass" or step.effect)
        ):
            found.append(point)
    return tuple(found)


def _whole_ledger(case: Case, judged: Judged | None) -> list[Claim]:
    """Without what only a draft said: the finished text may read otherwise."""
    on_path = judged.shown_as if judged else {}
    entries = [entry for entry in case.ledger.values() if entry.places or not entry.streamed_by or entry.id in on_path]
    shown_as = {entry.id: entry.id for entry in entries} | on_path
    return listing.listed(case, entries, shown_as, judged.standing if judged else Standing())


def _marks_without_answer(case: Case, judge: Judge) -> Sequence[Mark]:
    try:
        return judge.trace_unanswered(case)
    except JudgeError as error:
        case.notes.append(f"The errors could not be traced. {failure(error)}")
        return ()


def _no_answer(run: Run) -> str:
    gap = next((step.gap for step in run.steps if step.gap), "")
    return f"The run has no final answer to check: {gap.rstrip('.')}." if gap else "The run has no final answer."
