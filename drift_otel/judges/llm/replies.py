"""What each stage must send back. A word from a fixed list may come in any case, with spaces for underscores."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from drift_otel.model.report import ClaimType, Fault, Stage
from drift_otel.text.secrets import scrub

_WORD = BeforeValidator(lambda v: "_".join(v.lower().split()) if isinstance(v, str) else v)
_Text = Annotated[
    str,
    BeforeValidator(lambda v: "" if v is None else scrub(v) if isinstance(v, str) else v),
    AfterValidator(str.strip),
]


class _Reply(BaseModel, coerce_numbers_to_str=True):
    pass


class KeptClaim(_Reply):
    id: _Text = ""
    text: _Text
    role: Annotated[Literal["answer", "constraint", "statement", "support", "guess"], _WORD]
    type: Annotated[ClaimType, _WORD]
    raised: _Text = ""
    committed: _Text = ""
    reused: list[_Text] = []
    rests_on: list[_Text] = []


class SpanLabel(_Reply):
    span: _Text
    stage: Annotated[Stage, _WORD]
    kind: Annotated[Literal["exploration", "failed_search", "tentative_hypothesis", "noise"], _WORD]


class Kept(_Reply):
    claims: list[KeptClaim]
    labels: list[SpanLabel] = []


class Quote(_Reply):
    source: _Text
    words: _Text


class Grade(_Reply):
    claim: int
    quotes: list[Quote] = Field([], json_schema_extra={"maxItems": 4})
    reason: _Text
    support: Annotated[Literal["direct", "weak", "missing", "conflicting"], _WORD]


class Graded(_Reply):
    grades: list[Grade]


class Error(_Reply):
    span: _Text
    claim: _Text = ""
    reason: _Text
    fault: Annotated[Fault, _WORD]


class Traced(_Reply):
    errors: list[Error]


class Start(_Reply):
    step: int
    objective: _Text


class Segmented(_Reply):
    starts: list[Start]
