"""What an agent adds in its own voice, and names that only look new."""

import pytest

from tests.engine.runs import answers, asks, audit, decision, tool

MILL = (
    "The Orla mill in Tarn has 140 looms. Ilse Varga wrote the ruling on it. The ferry calls at Brede Jn on Saturday."
)
LEAGUE = {"table": [{"team": "Tarn", "played": 19, "pts": 44}, {"team": "Brede", "played": 19, "pts": 38}]}


@pytest.mark.parametrize(
    "remark",
    [
        "I'd telephone ahead before driving over.",
        "If space is tight, consider a smaller workshop.",
        "Tell me what you weave and I can narrow it down.",
        "This is not financial advice.",
        "建议先打电话确认。",
        "**Key points**\n- The Orla mill is in Tarn.",
    ],
)
def test_advice_and_headings_are_not_claims(remark):
    assert decision("How big is the mill?", MILL, f"The Orla mill has 140 looms.\n\n{remark}") == "pass"


def test_a_guess_in_the_first_person_is_still_a_claim():
    assert decision("Who built the mill?", MILL, "I'd say Oskar Lind built the mill.") != "pass"


@pytest.mark.parametrize(
    "answer",
    [
        "Justice Varga wrote the ruling.",
        "The ferry calls at Brede Junction.",
        "Go Saturday, when the ferry calls.",
        "The Orla mill in Tarn (Tarnhavn) has 140 looms.",
        "The Orla mill has 140 looms. The owners appear to have outgrown their premises.",
    ],
)
def test_a_title_a_gloss_or_a_conclusion_is_not_blocked(answer):
    assert decision("What do we know?", MILL, answer) != "block"


def test_a_reading_of_data_is_not_blocked_for_its_words_but_a_new_name_is():
    assert decision("Can Brede win?", LEAGUE, "Brede can no longer catch the leaders.") != "block"
    report = audit(asks("Who coaches Brede?"), tool(LEAGUE), answers("Oskar Lind coaches Brede."))
    assert report.decision == "block"


def test_a_short_rewording_among_sourced_sentences_is_only_flagged_but_a_new_story_is_blocked():
    opening = "The Orla mill in Tarn has 140 looms."
    assert decision("What do we know?", MILL, f"{opening} Boats stop there weekly.") == "flag"
    story = "A disastrous fire destroyed the warehouse and ruined several prominent merchants."
    assert decision("What do we know?", MILL, f"{opening} {story}") == "block"


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ("212G\t/srv/looms", "The looms take 212 GB."),
        ("The weaver pod ended. Reason: OOMKilled", "The weaver pod was OOM-killed."),
        ("Air in the Tarn ice holds 280 ppm of CO2.", "Air in the Tarn ice holds 280 ppm of CO₂."),
        ("The ferry sails Mon and Thu.", "The ferry sails on Mondays and Thursdays."),
        ("The Tarn museum is open 10:00-18:00.", "The Tarn museum is open from 10 to 6."),
        ("The bill awaits a vote. Updated 9 May 2025", "The bill awaits a vote. Not yet, as of 9 May 2025."),
        ("[(7, 1300.0), (7, 2150.0), (9, 80.0)]", "Client 7 owes $3,450."),
    ],
)
def test_another_way_to_write_a_thing_is_not_blocked(result, answer):
    assert decision("What do we know?", result, answer) != "block"
