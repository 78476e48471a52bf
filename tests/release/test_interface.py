"""What release 0a23256 offered still works. Additions are free. Never change `samples/`: that release wrote them."""

import inspect
import json
import re
from pathlib import Path

import click
import pytest

import drift_otel as drift
from drift_otel.cli import main

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "samples/surface.json").read_text("utf-8"))
P = inspect.Parameter


def breaks(released, current):
    """The parameters through which a call that worked with the released signature would now fail, or differ."""
    old, new = (
        inspect.signature(eval(f"lambda {released[1:-1]}: None")).parameters,
        inspect.signature(current).parameters,
    )
    order = [name for name, p in new.items() if p.kind <= P.VAR_POSITIONAL]
    found = [
        n
        for n, p in new.items()
        if n not in old and p.default is P.empty and p.kind not in (P.VAR_POSITIONAL, P.VAR_KEYWORD)
    ]
    for index, (name, was) in enumerate(old.items()):
        now = new.get(name)
        keeps_place = was.kind == P.KEYWORD_ONLY or order[index : index + 1] == [name]
        keeps_kind = now and (
            now.kind == was.kind or (now.kind == P.POSITIONAL_OR_KEYWORD and was.kind != P.VAR_POSITIONAL)
        )
        keeps_default = now and (
            was.default is P.empty or repr(now.default) == repr(was.default).replace("Ellipsis", "...")
        )
        found += [] if keeps_place and keeps_kind and keeps_default else [name]
    return found


@pytest.mark.parametrize(
    ("current", "broken"),
    [
        (lambda a, b=1, *, c=2: 0, []),
        (lambda a=0, b=1, d=3, c=2, *, e=4, **more: 0, []),
        (lambda a, d=3, b=1, *, c=2: 0, ["b"]),
        (lambda a, /, b=1, *, c=2: 0, ["a"]),
        (lambda a, b=5, *, e: 0, ["e", "b", "c"]),
    ],
)
def test_the_check_of_signatures_allows_additions_and_nothing_else(current, broken):
    assert breaks("(a, b=1, *, c=2)", current) == broken


@pytest.mark.parametrize(("name", "signature"), RELEASED["names"].items())
def test_each_name_takes_the_calls_that_it_took(name, signature):
    assert name in drift.__all__ and callable(getattr(drift, name))
    assert not signature or breaks(signature, getattr(drift, name)) == []


def test_errors_keep_their_bases():
    assert issubclass(drift.InputError, ValueError) and issubclass(drift.JudgeError, RuntimeError)


def shape(field):
    if "anyOf" in field:
        return " | ".join(map(shape, field["anyOf"]))
    if "items" in field:
        return f"[{shape(field['items'])}]"
    return " ".join(map(str, field.get("enum", []))) or str(field.get("const") or field.get("$ref") or field["type"])


@pytest.mark.parametrize(("model", "fields"), RELEASED["report"].items())
def test_each_field_of_the_report_keeps_its_type_and_its_values(model, fields):
    schema = drift.Report.model_json_schema()
    now = {"Report": schema, **schema["$defs"]}[model]["properties"]
    for name, released in fields.items():
        values = set(shape(now[name]).split())
        assert set(released.split()) <= values and ("null" in released or "null" not in values), name


@pytest.mark.parametrize(("name", "flags"), RELEASED["commands"].items())
def test_each_command_keeps_its_flags_and_their_choices(name, flags):
    options = [p for p in main.get_command(click.Context(main), name).params if isinstance(p, click.Option)]
    now = {flag: option for option in options for flag in option.opts + option.secondary_opts}
    for flag, takes in flags.items():
        assert now[flag].is_flag == (takes == "flag"), flag
        if isinstance(now[flag].type, click.Choice):
            assert set(takes.split()) <= set(now[flag].type.choices), flag
    assert {option.opts[0] for option in options if option.required} <= {"--export"}


def test_each_attribute_event_and_metric_is_still_listed():
    """`tests/export/test_spans.py` holds that list to what is emitted."""
    rows = re.findall(r"^\| (`.*?) \|", (HERE.parents[1] / "docs/attributes.md").read_text("utf-8"), re.M)
    assert set(RELEASED["telemetry"].split()) - set(re.findall(r"`([\w.]+)`", " ".join(rows))) == set()
