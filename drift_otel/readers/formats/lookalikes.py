"""Files that users may take for logs. Each is refused with what it is, and what would be read in its place."""

from collections.abc import Iterator

from drift_otel.conversation.values import Json
from drift_otel.readers.formats import Foreign, Format
from drift_otel.readers.records import Record

_CODING = "this is a coding agent's transcript, which is out of scope: its claims are about files and commands"
_BY_KEYS = (
    ({"parentUuid", "sessionId"}, _CODING),
    ({"timestamp", "type", "payload"}, _CODING),
    ({"claim", "evidence"}, "these are labelled claims, not runs; `drift-otel eval` reads them"),
    ({"eval_set_id", "eval_cases"}, "this is an ADK eval set, which holds expected answers; a saved session is needed"),
    ({"resourceLogs"}, "these are OTLP log records; spans with their content are needed"),
    ({"resourceMetrics"}, "these are OTLP metrics; spans with their content are needed"),
)


def _cause(record: Json) -> str:
    return "" if "messages" in record else next((cause for keys, cause in _BY_KEYS if keys <= record.keys()), "")


def _refuse(records: Iterator[Record]) -> Iterator[Foreign]:
    record = next(records)
    yield Foreign(f"{record.place}: {_cause(record.value)}")


FORMAT = Format("", lambda record: bool(_cause(record)), _refuse, follows=lambda record, last: True)
