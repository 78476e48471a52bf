"""What each stage must send back. A word from a fixed list may come in any case, with spaces for underscores."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from drift_otel.model.report import Fault
from drift_otel.text.secrets import scrub

_WORD = BeforeValidator(lambda v: "_".join(v.lower().split()) if isinstance(v, str) else v)
_Text = Annotated[
    str,
    BeforeValidator(lambda v: "" if v is None else scrub(v) if isinstance(v, str) else v),
    AfterValidator(str.strip),
]
_Number = Annotated[int, BeforeValidator(lambda v: v.strip("Ss| ") if isinstance(v, str) else v)]


class _Reply(BaseModel, coerce_numbers_to_str=True):
    pass


class Grade(_Reply):
    """The evidence comes before the grade, so that a model looks before it decides."""

    id: _Number
    lines: list[_Number] = Field([], json_schema_extra={"maxItems": 6})
    quote: _Text = ""
    why: _Text = ""
    grade: Annotated[Literal["direct", "weak", "missing", "conflicting"], _WORD]
    fault: Annotated[
        Literal[Fault, "none"], BeforeValidator(lambda v: v if v in get_args(Fault) else "none"), _WORD
    ] = "none"


class Graded(_Reply):
    no_claim: list[_Number] = []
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
