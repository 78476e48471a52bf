import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_otel import readers
from drift_otel.errors import InputError
from drift_otel.readers import Found
from drift_otel.readers.traces.assemble import runs_from
from tests.readers import samples
from tests.readers.logs import FORMATS
from tests.readers.samples import WRONG, report_on

ODD = [None, True, 0, -1, 1e400, 10**30, "", "x", "\ud800", "[", '"', "[[]]", '{"role": 1}', [], [[]], [None], {}]
ODD += [{"type": []}, {"role": "tool"}, [{"type": "tool_result"}], [{"role": "user"}], "final_answer", "agent-x"]
TRACES = [
    *(samples.delegating_trace(dialect, WRONG) for dialect in samples.DIALECTS),
    samples.smolagents_trace(),
    samples.bare_calls(samples.miro_histories()[0], times=[10, 50, 60])
    + samples.bare_calls(samples.miro_histories()[1], times=[20, 30], first=10),
]


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


def damage(record, chance):
    """Drops, replaces or copies one value, which may be inside a string of JSON."""
    spots = list(places(record))
    if not spots:
        return
    holder, key = chance.choice(spots)
    if isinstance(holder[key], str) and holder[key].startswith(('[{"', '{"')) and holder[key].endswith(("}", "]")):
        inner = json.loads(holder[key])
        damage(inner, chance)
        holder[key] = json.dumps(inner)
    elif chance.random() < 0.3:
        del holder[key]
    else:
        other, other_key = chance.choice(spots)
        holder[key] = json.loads(json.dumps(chance.choice([*ODD, *[other[other_key]] * 10])))


def check(path):
    items = list(readers.read([path]))
    assert items and all(isinstance(item, Found | InputError) for item in items)
    for run in (item.run for item in items if isinstance(item, Found)):
        assert len({step.id for step in run.steps}) == len(run.steps)
        assert all(isinstance(text, str) for s in run.steps for text in (s.id, s.output, s.input, s.name, s.agent))


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_record_gives_runs_or_input_errors_and_nothing_else(tmp_path, name):
    chance = random.Random(name)
    for _ in range(200):
        record = json.loads(json.dumps(FORMATS[name](WRONG)))
        for _ in range(chance.randint(1, 4)):
            damage(record, chance)
        check(samples.save(tmp_path / "damaged", record))


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.sampled_from(list(FORMATS)), st.integers(0, 400), st.integers(0, 4000), st.binary(max_size=8))
def test_damaged_bytes_give_runs_or_input_errors_and_nothing_else(tmp_path_factory, name, start, length, junk):
    data, path = json.dumps(FORMATS[name](WRONG)).encode(), tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(data[:start] + junk + data[start + length :])
    check(path)


@pytest.mark.parametrize("trace", TRACES)
def test_shuffled_or_repeated_spans_give_the_same_report(trace):
    chance = random.Random(7)
    for attempt in range(20):
        spans = [span for span in trace if attempt < 5 or chance.random() < 0.8]  # Whole, and then with losses.
        mixed = spans + chance.choices(spans, k=5)
        chance.shuffle(mixed)
        assert runs_from(mixed) == runs_from(spans)
    assert list(map(report_on, runs_from(trace[::-1] * 2))) == list(map(report_on, runs_from(trace)))


def test_of_two_versions_of_a_span_the_fuller_wins_in_either_order():
    trace = samples.delegating_trace()
    early = samples.span(7, 5, 21, 21, {"gen_ai.operation.name": "execute_tool"})
    assert runs_from([early, *trace]) == runs_from([*trace, early]) == runs_from(trace)
