"""The Claim Keeper: picks the claims that bear on a handoff or an answer, and follows each back through the run."""

import re
from dataclasses import replace

from drift_otel.engine.case import Case, Company, Entry, Role
from drift_otel.engine.claims import question, statements
from drift_otel.engine.claims.lineage import Lineage, specifics
from drift_otel.engine.claims.statements import Statement
from drift_otel.engine.evidence.provenance import premises
from drift_otel.model.report import ClaimType
from drift_otel.model.run import Step
from drift_otel.text.lexicon import pattern
from drift_otel.text.words import content_terms, is_number, names, negated

MOST_AT_HANDOFF = 4
"""A report's other sentences are checked if the answer repeats them."""
MOST_BESIDE_ANSWER = 2
MOST_IN_SHORT_ANSWER = 3
MOST_TERMS_IN_SHORT_ANSWER = 15

_COMPUTED = re.compile(r"\b(?:total|together|sum|combined|difference|average|altogether)\b|\d\s*[=+×]", re.IGNORECASE)


def keep(case: Case, step: Step) -> list[Entry]:
    task = premises(case.task(step))
    lineage = Lineage(case, step)
    known = {_identity(entry): entry for entry in case.ledger.values()}
    kept: dict[object, Entry] = {}
    fresh = len(case.ledger)
    drafts = _drafts(step, task)
    company = _company(step, drafts)
    for draft in [*(replace(draft, company=company) for draft in drafts), *lineage.guesses()]:
        identity = _identity(draft)
        if identity in kept:
            continue
        if earlier := known.get(identity):
            draft = replace(draft, id=earlier.id, verdict=earlier.verdict if draft.urls == earlier.urls else None)
        else:
            fresh += 1
            draft = replace(draft, id=f"c{fresh}")
        kept[identity] = lineage.follow(draft)
    return list(kept.values())


def _company(step: Step, drafts: list[Entry]) -> Company:
    said = frozenset(term for draft in drafts for term in content_terms(draft.text))
    chosen = step.kind == "handoff" or any(draft.role != "statement" for draft in drafts)
    return Company(
        len(drafts), said, chosen or len(drafts) <= MOST_IN_SHORT_ANSWER or len(said) <= MOST_TERMS_IN_SHORT_ANSWER
    )


def _drafts(step: Step, task: str) -> list[Entry]:
    named = names(task) if len(task) < 200 else []
    topic = re.sub("['’]s$", "", named[0]) if len(named) == 1 else ""
    reading = statements.read(step.output, topic)
    said, marked = reading.statements, reading.marked
    if marked is None and len(said) <= 1 and statements.is_bare(text := step.output.replace("**", "").strip()):
        marked, said = text, []
    if marked is None:
        chosen = _decisive(said, task, MOST_AT_HANDOFF) if step.kind == "handoff" else said
        return [_entry(s, "statement") for s in chosen]

    if statements.is_bare(marked) and (statements.asserts(marked) or question.is_yes_no(marked)):
        main = [Entry("", question.join(task, marked), "entity", "answer", marked)]
        main += [Entry("", text, "constraint", "constraint", marked) for text in question.constraints(task, marked)]
    else:
        main = [_entry(s, "statement") for s in statements.read(marked, topic).statements]
    if not main:
        return []
    if step.kind == "handoff":
        return main + [_entry(s, "statement") for s in _decisive(said, task, MOST_AT_HANDOFF - 1)]
    value = set(content_terms(marked))
    about = [s for s in said if not s.hedged and (question.is_yes_no(marked) or value & specifics(s.text))]
    return main + [_entry(s, "support") for s in _decisive(about, f"{task} {marked}", MOST_BESIDE_ANSWER)]


def _decisive(said: list[Statement], task: str, most: int) -> list[Statement]:
    """The statements that say most about the task, in their own order, without ones that repeat another."""
    said = [s for s in said if not pattern("working").search(s.text)] or said
    if len(said) <= most:
        return said
    asked = set(content_terms(task))

    def salience(index: int) -> float:
        text = said[index].text
        found = set(content_terms(text))
        new = specifics(text) - asked
        return len(found & asked) / (len(found) + 4) + 0.15 * min(len(new), 2) + 0.5 / (1 + index) - len(found) / 100

    chosen: list[int] = []
    seen: set[str] = set()
    for index in sorted(range(len(said)), key=salience, reverse=True):
        new = specifics(said[index].text) - asked - seen
        if len(chosen) < most and (new or not chosen) and not said[index].hedged:
            chosen.append(index)
            seen |= new
    return [said[index] for index in sorted(chosen)]


def _entry(statement: Statement, role: Role) -> Entry:
    text = statement.text
    kind: ClaimType = "entity" if names(text) else "evidence"
    if _COMPUTED.search(text) and any(map(is_number, content_terms(text))):
        kind = "compute"
    return Entry("", text, kind, role, urls=statement.urls)


def _identity(entry: Entry) -> object:
    """The same for two wordings that use the same content words in the same order."""
    return tuple(content_terms(entry.text)), negated(entry.text)
