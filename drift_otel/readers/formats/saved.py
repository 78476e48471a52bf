"""drift-otel's own reports, as `--out`, `on_report`, `serve`, `audit --json` and the page's export save them."""

from collections.abc import Iterator

from pydantic import ValidationError

from drift_otel.conversation.values import Json
from drift_otel.errors import InputError
from drift_otel.model.report import Report
from drift_otel.model.run import Run
from drift_otel.readers.formats import Format, Found
from drift_otel.readers.records import Record


def _recognises(record: Json) -> bool:
    return {"schema_version", "decision"} <= record.keys() and "messages" not in record


def _read(records: Iterator[Record]) -> Iterator[Found | InputError]:
    for record in records:
        try:
            report = Report.model_validate(record.value)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            cause = "only version 1 is read; upgrade drift-otel" if field == "schema_version" else first["msg"]
            yield InputError(f"{record.place}: a saved report, but {field}: {cause}")
        else:
            yield Found(Run(report.id, report.steps), record.place, record.value, report)


FORMAT = Format("saved reports", _recognises, _read)
