"""A grade depends on the sentence and on the evidence about it, and on nothing else."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_otel import judges
from tests.engine.runs import answers, asks, audit, tool

seeded = settings(max_examples=8, derandomize=True, deadline=None, database=None)

MILL = {"name": "Orla Mill", "looms": 140, "open": True, "owner": "Ilse Varga", "prices": {"linen": 31, "wool": 44}}
SENTENCES = st.sampled_from(
    [
        "Orla Mill has 140 looms.",
        "Orla Mill has 44 looms.",
        "Ilse Varga owns Orla Mill.",
        "Oskar Lind owns Orla Mill.",
        "Orla Mill is closed.",
        "Wool costs 13 more than linen at Orla Mill.",
    ]
)
OTHERS = [
    f"Ferry {name}{letter} sails at dawn." for name in ("Ara", "Bel", "Cor", "Dun", "Els") for letter in "bcdfghklmn"
]
UNRELATED = st.sampled_from(["Herons nest in tall trees.", {"bird": "plover", "eggs": 4}, "tide,metres\nhigh,3.2"])


@pytest.fixture(scope="module", params=["rules", "local"])
def judge(request, local):
    return local if request.param == "local" else judges.create("rules")


def graded(sentence, steps, judge, answer=None):
    report = audit(asks("Report on the mill."), *steps, answers(answer or sentence), judge=judge)
    return next((claim.support, claim.risk) for claim in report.claims if claim.text == sentence)


@settings(seeded, max_examples=3)
@given(sentence=SENTENCES, position=st.integers(0, 50))
def test_a_sentence_has_the_same_grade_alone_and_among_fifty(sentence, position, judge):
    steps = tool(MILL), tool(" ".join(OTHERS))
    answer = " ".join([*OTHERS[:position], sentence, *OTHERS[position:]])
    assert graded(sentence, steps, judge, answer) == graded(sentence, steps, judge)


@seeded
@given(sentence=SENTENCES, fields=st.permutations(list(MILL.items())))
def test_the_order_of_a_records_keys_changes_no_grade(sentence, fields, judge):
    reordered = {key: dict(reversed(value.items())) if isinstance(value, dict) else value for key, value in fields}
    assert graded(sentence, [tool(reordered)], judge) == graded(sentence, [tool(MILL)], judge)


@seeded
@given(sentence=SENTENCES, unrelated=UNRELATED, is_first=st.booleans())
def test_an_unrelated_result_changes_no_grade(sentence, unrelated, is_first, judge):
    steps = [tool(unrelated, {"query": "birds"}), tool(MILL)][:: 1 if is_first else -1]
    assert graded(sentence, steps, judge) == graded(sentence, [tool(MILL)], judge)
