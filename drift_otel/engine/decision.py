"""From the grades on the answer's path to one decision, with a reason that does not give the answer away."""

from collections import Counter
from collections.abc import Sequence

from drift_otel.engine.evidence.index import Evidence
from drift_otel.model.report import Claim, Decision
from drift_otel.model.run import Step
from drift_otel.text.lexicon import pattern


def decide(claims: Sequence[Claim], step: Step, evidence: Evidence) -> tuple[Decision, str]:
    grades = Counter(claim.support for claim in claims)

    def some(count: int, verb: str) -> str:
        if len(claims) == 1:
            return f"The one claim is {verb}"
        return f"{count} of {len(claims)} claims {'is' if count == 1 else 'are'} {verb}"

    if grades["conflicting"]:
        return "block", some(grades["conflicting"], "contradicted by the evidence.")
    if grades["missing"]:
        return "block", some(grades["missing"], "not supported by anything the tools returned.")
    if step.gap:
        return "unchecked", f"The {step.kind} could not be checked: {step.gap.rstrip('.')}."
    if grades["unchecked"]:
        why = next(claim.reason for claim in claims if claim.support == "unchecked")
        return "unchecked", f"{some(grades['unchecked'], 'unchecked.')} {why}"
    if grades["weak"]:
        return "flag", some(grades["weak"], "only weakly supported.")
    if claims:
        return "pass", some(len(claims), "directly supported.")
    if not step.output.strip():
        return "unchecked", f"The {step.kind} is empty."
    declines = pattern("refusal").search(step.output[:20_000].replace("’", "'"))
    if declines and evidence.has_findings:
        return "pass", "The agent says that it found no answer, and claims nothing."
    if not declines and "```" in step.output:
        return "unchecked", f"The {step.kind} is code, which is not checked."
    return "flag", "Nothing was checked: the text makes no claim of fact."
