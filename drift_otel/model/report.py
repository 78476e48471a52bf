"""The result of an audit. Its JSON form is a stored format, versioned by `schema_version`."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from drift_otel.model.run import Run, Step, scrubbed

Support = Literal["direct", "weak", "missing", "conflicting", "unchecked"]
Decision = Literal["pass", "flag", "block", "unchecked"]
Stage = Literal["plan", "retrieve", "verify", "extract", "compute", "decide", "recover", "finalize"]
SpanKind = Literal["exploration", "failed_search", "tentative_hypothesis", "noise", "harmful"]
ClaimType = Literal["entity", "constraint", "evidence", "retrieval", "compute", "process"]
Status = Literal["exploratory", "tentative", "consequential", "finalized"]
Fault = Literal[
    "constraint_semantics",
    "constraint_check_omission",
    "constraint_relaxation",
    "answer_format",
    "goal_drift",
    "candidate_scope",
    "retrieval_query",
    "source_verification",
    "source_misuse",
    "unsupported_commitment",
    "entity_disambiguation",
    "entity_attribute_mapping",
    "memory_context",
    "extraction_parsing",
    "calculation",
    "aggregation_metric",
    "overanchoring",
    "process_control",
]

BEST_TO_WORST: tuple[Support, ...] = ("direct", "weak", "unchecked", "missing", "conflicting")


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Citation(_Record):
    step_id: str
    quote: str
    """Occurs in the step's output, character for character."""
    text: str = ""
    """The quote as a person reads it, with JSON escapes undone and fields spelled out."""


class Verdict(_Record):
    """How well the evidence supports one claim."""

    support: Support
    reason: str
    citations: tuple[Citation, ...] = ()
    risk: float = 0.0
    """From 0 to 1. A keyless judge says `missing` or `conflicting` when this is above 1 - strictness."""
    fault: Fault | None = None
    """The kind of mistake, if the check that failed shows it."""


class Claim(Verdict):
    """An entry of the ledger."""

    id: str
    text: str
    context: str = ""
    """What the text needs in order to be understood, such as its list's lead-in."""
    type: ClaimType
    status: Status
    introduced_at: str
    consequential_at: str | None
    used_by: tuple[str, ...] = ()
    rests_on: tuple[str, ...] = ()
    """Ids of the claims that this one builds on."""
    on_path: bool = False
    """Whether the answer rests on it. Only such claims bear on the decision."""


class Sentence(_Record):
    """A sentence, list item or table row of the answer. `start` and `end` index `Report.answer`."""

    start: int
    end: int
    claim_ids: tuple[str, ...] = ()
    support: Support | None = None
    """The worst grade among its claims, or None if it makes none."""


class Span(_Record):
    """A semantic span: one agent's steps towards one objective."""

    id: str
    objective: str
    stage: Stage
    kind: SpanKind
    fault: Fault | None = None
    reason: str = ""
    """What a harmful span did wrong."""
    step_ids: tuple[str, ...]
    agent: str


class Checkpoint(_Record):
    """A handoff, as it was judged at the time. Later evidence may have cleared its claims in the ledger."""

    step_id: str
    span_id: str
    agent: str
    decision: Decision
    reason: str
    claims: tuple[Claim, ...]


class Report(_Record):
    schema_version: Literal[1] = 1
    id: str
    judge: str
    decision: Decision
    reason: str
    """One sentence. It never repeats the answer, so it is safe to show when the answer is withheld."""
    risk: float = 0.0
    """The highest risk among the claims on the answer's path."""
    question: str = ""
    answer: str = ""
    sentences: tuple[Sentence, ...] = ()
    """In order. They cover every letter and digit of `answer`."""
    cut: tuple[Sentence, ...] = ()
    """The sentences that `gate="edit"` took out of `answer` before the caller got it."""
    spans: tuple[Span, ...] = ()
    claims: tuple[Claim, ...] = ()
    checkpoints: tuple[Checkpoint, ...] = ()
    error_span_ids: tuple[str, ...] = ()
    first_error_span_id: str | None = None
    notes: tuple[str, ...] = ()
    tokens: int = 0
    """Tokens that an LLM judge spent on this run."""
    steps: tuple[Step, ...] = Field(default=(), repr=False)
    """The run itself, without credentials, so that it can be audited again. Empty unless its content is kept."""

    @property
    def findings(self) -> tuple[Claim, ...]:
        """The doubtful claims on the answer's path, worst first."""
        doubtful = (c for c in self.claims if c.on_path and c.support != "direct")
        return tuple(sorted(doubtful, key=lambda c: (-BEST_TO_WORST.index(c.support), -c.risk)))

    def with_content(self, run: Run) -> "Report":
        return self.model_copy(update={"steps": tuple(map(scrubbed, run.steps))})

    def lineage(self, claim_ids: Iterable[str]) -> dict[str, Claim]:
        """Those claims and all that they rest on, by id."""
        known, found, pending = {claim.id: claim for claim in self.claims}, dict[str, Claim](), list(claim_ids)
        for claim_id in pending:
            if claim_id in known and claim_id not in found:
                found[claim_id] = known[claim_id]
                pending += known[claim_id].rests_on
        return found

    def __str__(self) -> str:
        from drift_otel.render.terminal import plain

        return plain(self)
