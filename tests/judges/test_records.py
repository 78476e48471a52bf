import json

import pytest

from drift_otel.engine.case import Case
from drift_otel.judges.checks import exact
from drift_otel.model.run import Step
from tests.engine.runs import decision

INN = {
    "name": "Heron Inn",
    "address": "4 Garden Street",
    "features": {
        "inn_allows_pets": False,
        "inn_check_out": True,
        "Sauna": True,
        "breakfast": "free",
        "lift": None,
        "grounds": {"garden": False, "orchard": True},
    },
    "reception": {"Monday": "8:0-18:0", "Tuesday": "8:0-18:0", "Wednesday": "8:0-18:0", "Saturday": "9:0-12:30"},
}


def mismatches(claim, *results):
    case = Case()
    for index, result in enumerate(results or [INN]):
        case.take(Step(str(index), "tool", json.dumps(result)))
    return [mismatch.kind for mismatch in exact.check(claim, case.evidence).mismatches]


@pytest.mark.parametrize(
    "claim",
    [
        "The inn has a sauna but does not allow pets.",
        "Pets are not allowed.",
        "It does not, however, allow pets.",
        "A sauna is available, but pets are not.",
        "The inn has a sauna and free breakfast, and it has no garden.",
        "The inn is on Garden Street.",
        "Whether there is a lift is unknown.",
        "Reception is open Monday to Wednesday from 8 AM to 6 PM, and on Saturday from 9 AM to 12:30 PM.",
        "Reception is open from 8 am to 6 pm on Mondays and Tuesdays, and until 12:30 pm on Saturdays.",
        "Reception is closed on Sundays.",
    ],
)
def test_a_faithful_reading_of_a_record_has_no_mismatch(claim):
    assert mismatches(claim) == []


@pytest.mark.parametrize(
    ("claim", "kind"),
    [
        ("The inn has a sauna and welcomes pets.", "field"),
        ("The inn has no sauna.", "field"),
        ("It does not offer breakfast.", "field"),
        ("Its grounds include a garden.", "field"),
        ("Guests enjoy a garden feel.", "trait"),
        ("The inn has a lift.", "unknown_field"),
        ("The inn has no lift.", "unknown_field"),
        ("Reception is open seven days a week.", "schedule"),
        ("Reception is open on Monday and Saturday from 8 am to 6 pm.", "schedule"),
        ("Reception is closed on Tuesdays.", "schedule"),
    ],
)
def test_a_misreading_is_named(claim, kind):
    assert mismatches(claim)[0] == kind


def test_a_flipped_field_blocks_the_answer():
    assert decision("Describe the inn.", INN, "Heron Inn has a sauna. Heron Inn welcomes pets.") == "block"


def test_a_claim_is_held_to_the_record_that_it_names():
    inns = [{"name": "Heron Inn", "sauna": False}, {"name": "Otter Lodge", "sauna": True}]
    assert mismatches("Otter Lodge has a sauna.", inns) == []
    assert mismatches("Heron Inn has a sauna.", inns) == ["field"]


def test_another_source_can_speak_for_what_a_field_denies():
    assert mismatches("The inn welcomes pets.", INN, {"review": "They made our pets very welcome at the inn."}) == []
