"""LangSmith's runs, flat or with `child_runs` inside. A run may come in two records, one posted and one patched."""

from collections import Counter
from collections.abc import Iterator

from drift_otel.conversation import spellings
from drift_otel.conversation.values import Json, first, mapping, sequence, text
from drift_otel.errors import InputError
from drift_otel.readers.formats import Foreign, Format
from drift_otel.readers.records import Record
from drift_otel.readers.traces.spans import RawSpan, nanoseconds


def _listed(record: Json) -> list[Json]:
    held = [run for key in ("runs", "traces", "post", "patch") for run in sequence(record.get(key))]
    return [mapping(run) for run in held] or [record]


def _recognises(record: Json) -> bool:
    return "messages" not in record and bool({"run_type", "dotted_order"} & _listed(record)[0].keys())


def _spans(records: Iterator[Record]) -> Iterator[RawSpan | InputError]:
    runs: dict[str, Json] = {}
    for record in records:
        for run in (run for listed in _listed(record.value) for run in _with_children(listed)):
            known = runs.setdefault(text(first(run, "id", "run_id")), {"place": record.place})
            known.update((key, value) for key, value in run.items() if value is not None and key != "place")
    for run_id, run in runs.items():
        run.setdefault("trace_id", "" if run.get("parent_run_id") else run_id)
    sizes = Counter(text(run.get("trace_id")) for run in runs.values())
    for run_id, run in runs.items():
        is_alone = sizes[text(run.get("trace_id"))] == 1 and "messages" not in mapping(run.get("outputs"))
        try:
            if is_alone and run.get("run_type") == "chain":
                yield Foreign(f"{run['place']}: this LangSmith trace has its root run alone; export its child runs too")
            else:
                yield _span(run_id, run)
        except InputError as error:
            yield InputError(f"{run['place']}: {error}")


def _with_children(run: Json) -> Iterator[Json]:
    own_id = first(run, "id", "run_id")
    yield run
    for child in map(mapping, sequence(run.get("child_runs"))):
        yield from _with_children({**child, "trace_id": run.get("trace_id") or own_id, "parent_run_id": own_id})


def _span(run_id: str, run: Json) -> RawSpan:
    if not run_id or not run.get("trace_id") or not run.get("run_type"):
        raise InputError('a LangSmith run needs an "id", a "trace_id" and a "run_type"')
    kind, given, returned = run["run_type"], mapping(run.get("inputs")), mapping(run.get("outputs"))
    if kind == "retriever" and "documents" in returned:
        returned = {"output": returned["documents"]}
    attributes = {
        "langsmith.span.kind": "agent" if kind == "chain" and not run.get("parent_run_id") else kind,
        "input.value": given["input"] if kind == "tool" and given.keys() == {"input"} else given or None,
        "output.value": spellings.returned(returned or None),
    }
    start, error = nanoseconds(run.get("start_time")), text(run.get("error"))
    return RawSpan(
        trace_id=text(run["trace_id"]),
        span_id=run_id,
        parent_id=text(run.get("parent_run_id")),
        name=text(run.get("name")),
        start_ns=start,
        end_ns=nanoseconds(run.get("end_time")) or start,
        attributes={key: value for key, value in attributes.items() if value is not None},
        error=bool(error),
        events=[("exception", {"exception.message": error})] if error else [],
    )


FORMAT = Format("LangSmith", _recognises, _spans)
