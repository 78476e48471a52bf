"""A report of an action needs a call that did it and succeeded."""

from collections.abc import Iterator

from drift_otel.engine.evidence.index import Call, Evidence
from drift_otel.judges.checks.comparison import Comparison
from drift_otel.judges.checks.mismatch import Mismatch
from drift_otel.model.tools import tool_name, write_verbs
from drift_otel.text.lexicon import pattern
from drift_otel.text.words import negated, term_set, terms


def check(comparison: Comparison) -> Iterator[Mismatch]:
    """Tools are named freely, so any change that succeeded may be the one meant, unless one of that name failed."""
    evidence = comparison.evidence
    if pattern("succeeded").search(comparison.text) and not negated(comparison.text) and evidence.calls:
        last = next(reversed(evidence.calls.values()))
        is_about_it = bool(comparison.ranking) and comparison.ranking[0].step is last.step
        if is_about_it and last.failed and not evidence.has_findings:
            yield _failure(last, evidence)
    for said, verb in _reported(comparison.text) if evidence.calls else ():
        if verb not in term_set("outward_verbs"):
            continue
        named = [call for call in evidence.actions if verb in terms(call.name)]
        if named and all(call.failed for call in named) and not _done_after(named[-1], evidence.actions):
            yield _failure(named[-1], evidence)
        elif all(call.failed for call in evidence.actions) and _only_looked(comparison):
            yield Mismatch("missing", f"It says “{said}”, but no call did that.", fault="process_control")


def _reported(text: str) -> Iterator[tuple[str, str]]:
    """Each "I have sent" or the like, with its verb as a term."""
    for said in pattern("did").finditer(text):
        word = said[1].lower()
        verb = write_verbs().get(word, word)
        if word.endswith("ed") or verb != word:
            yield said.group(), "".join(terms(verb)[:1])


def _failure(call: Call, evidence: Evidence) -> Mismatch:
    said = tuple(evidence.of(call.step.id)[-1:])
    return Mismatch("conflicting", f"The call to {tool_name(call.step)} failed.", said, "process_control")


def _done_after(failed: Call, actions: list[Call]) -> bool:
    return any(not call.failed and call.passage.index > failed.passage.index for call in actions)


def _only_looked(comparison: Comparison) -> bool:
    """Whether each call is plainly a look-up. A tool with a name that says nothing may have done anything."""
    calls = comparison.evidence.calls.values()
    return all(call.failed or pattern("lookup_tool").search(call.name) for call in calls)
