import pytest

from tests.engine.runs import answers, asks, audit, decision, tool

LOOMS = """Looms at Orla
| Site | 2021 | 2022 |
|---|---|---|
| Tarn | 140 | 165 |
| Brede | 92 | 87 |
| Skerry | 31 | 55 |"""
ACCOUNTS = "Orla accounts (in thousands of USD)\n| Item | 2022 |\n|---|---|\n| Revenue | 41,800 |"
FERRY = {"ferry": "Heron", "leaves": "2025-06-02T16:30:00Z", "fare_cents": 1850, "load": 0.64}


@pytest.mark.parametrize(
    ("question", "result", "answer"),
    [
        ("When does Heron leave?", FERRY, "Heron leaves on June 2, 2025 at 4:30 pm."),
        ("What is the fare?", FERRY, "The fare of the ferry Heron is $18.50."),
        ("How full is it?", FERRY, "The load of the ferry Heron is 64%."),
        ("How many looms in total?", LOOMS, "Orla had 307 looms in total in 2022."),
        ("How many looms in Brede?", LOOMS, "Orla had 87 looms in Brede in 2022."),
        ("What was the revenue?", ACCOUNTS, "Orla's revenue was $41.8 million in 2022."),
        ("How old was Ilse Varga at her death?", "Ilse Varga (9 October 1880 - 2 May 1952) built dams.", "She was 71."),
        ("Who agreed?", "In the poll, 66.1% of weavers agreed.", "About two thirds of the weavers agreed."),
        ("How warm is Tarn?", "It is 10°C in Tarn.", "It is 10°C (50°F) in Tarn."),
        ("How many dams did Ilse Varga build?", "Ilse Varga built the Sorrel and Tarn dams.", "She built two dams."),
        ("How many staff has Orla?", "Orla employs 212 people.", "Around 212 weavers."),
        ("Wie groß ist Tarn?", "Die Stadt Tarn hat 21.430 Einwohner.", "Die Stadt Tarn hat rund 21.400 Einwohner."),
        (
            "What did Orla earn?",
            "Die Firma Orla erzielte einen Umsatz von 2,6 Milliarden Euro.",
            "Orla earned €2.6 billion.",
        ),
        ("Where is the mill?", "这家纺织厂的总部位于苏州，成立于一九八零年。", "The mill is based in Suzhou."),
        ("How many staff has Orla?", "Orla employs 212 people.", '{"staff": 212, "confidence": 0.9}'),
    ],
)
def test_what_follows_from_the_source_is_not_blocked(question, result, answer):
    assert decision(question, result, answer) in ("pass", "flag")


@pytest.mark.parametrize(
    ("result", "answer", "reason"),
    [
        (LOOMS, "Orla had 92 looms in Brede in 2022.", "Under “2022” the source says 87, not 92."),
        (
            "The Tarn path runs 18 km to Brede.",
            "The Tarn path is 18 miles long.",
            "The source says 18 km, not 18 miles.",
        ),
        ("Orla's sales rose to $7 million.", "Orla's sales fell to $7 million.", "The source says “rose”, not “fell”."),
        ("Orla raised a Series B round.", "Orla raised a Series A round.", "The source says Series B, not Series A."),
        ("Le pont a ouvert le 3 mars 1931.", "Le pont a ouvert le 3 mai 1931.", "The source says 3 mars, not 3 mai."),
        (
            {"name": "Tarn", "opened": "1931-04-11"},
            "Tarn opened on November 4, 1931.",
            "The source says 11 April, not November 4.",
        ),
    ],
)
def test_a_slip_in_one_word_is_named(result, answer, reason):
    report = audit(asks("What do we know?"), tool(result), answers(answer))
    assert (report.decision, report.findings[0].reason) == ("block", reason)


SALES = "site | q1 | q2\n-----+----+---\nTarn | 51200 | 58900\nBrede | 33100 | 30400\n(2 rows)"


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        (SALES, "Tarn sold 58,900 in Q2. That is 15.04% up."),
        (SALES, "Tarn sold 58,900 in Q2. Overall, sales came to roughly 90,000."),
        (SALES, "There are two sites. Tarn sold 58,900 in Q2."),
        ({"service": "search", "p95_ms": 2370}, "The search service has a p95 of 2.37 s."),
        ({"event": "Review", "ends": "2026-05-05T12:00:00"}, "The review is on TV until noon UTC."),
    ],
)
def test_a_figure_that_may_be_worked_out_is_a_doubt_and_no_more(result, answer):
    assert decision("How are we doing?", result, answer) in ("pass", "flag")


@pytest.mark.parametrize("answer", ["Tarn has 740 looms.", "Tarn opened in 1931.", "Tarn's margin is 38%."])
def test_a_figure_from_nowhere_is_blocked(answer):
    assert decision("How are we doing?", SALES, answer) == "block"
