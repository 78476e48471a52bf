"""Figures that an agent works out, beside ones that it makes up."""

import pytest

from tests.engine.runs import answers, asks, audit, decision, tool

WEATHER = {"place": "Skerry", "summit_m": 1870, "high": 20, "wind_kmh": 40}
LOAVES = {"item": "rye loaf", "per": "100 g", "kcal": 260}
FERRY = {"ferry": "Heron", "from": "Tarn", "departs": "07:48", "arrives": "09:13"}
RACE = "Place  Rower        Time\n1      Ilse Varga   1:04:51\n2      Oskar Lind   1:05:14"
WOOL = "quarter,bales_2023,bales_2024\nQ1,310,344\nQ2,295,371\nQ3,402,388"
PLANS = "The Loom plan costs $17 per weaver a month. The Mill plan costs $29 per weaver a month."


def reasons(question, result, answer):
    report = audit(asks(question), tool(result), answers(answer))
    return report.decision, " ".join(claim.reason for claim in report.claims)


@pytest.mark.parametrize(
    ("question", "result", "answer"),
    [
        ("How warm is Skerry?", WEATHER, "Skerry has a high of 68°F."),
        ("How windy is Skerry?", WEATHER, "Skerry has a wind of 25 mph."),
        ("How high is Skerry?", WEATHER, "The summit of Skerry stands at 6,135 ft."),
        ("What is in 45 g of rye loaf?", LOAVES, "The rye loaf has 117 kcal."),
        ("How is the crossing?", FERRY, "The ferry Heron takes 1 h 25 min."),
        ("Will I be there by nine?", FERRY, "The ferry Heron arrives 13 minutes too late."),
        ("Who won?", RACE, "Ilse Varga won by 23 seconds."),
        ("How did wool do?", WOOL, "Orla shipped 1,103 bales in 2024."),
        ("How did wool do?", WOOL, "Bales were up 10% in 2024, at 1,103 against 1,007."),
        ("We are 13 weavers. Which plan?", PLANS, "The Loom plan costs $221 a month."),
        ("Which plan?", PLANS, "The Mill plan costs $12 more per weaver."),
        (
            "Until when can the loom go back?",
            "The loom was delivered on 20 January. A loom can go back within 21 days.",
            "The loom can go back until 10 February.",
        ),
        ("How did Orla do?", "Orla's sales rose to 66,000 bales from 55,000.", "Orla's sales jumped 20%."),
        ("How did Orla do?", {"单位": "万元", "奥拉收入": 73500}, "奥拉收入7.35亿元。"),
    ],
)
def test_a_figure_that_is_worked_out_is_not_blocked(question, result, answer):
    assert decision(question, result, answer) in ("pass", "flag")


@pytest.mark.parametrize(
    ("question", "result", "answer"),
    [
        ("How warm is Skerry?", WEATHER, "Skerry has a high of 91°F."),
        ("What is in 45 g of rye loaf?", LOAVES, "The rye loaf has 173 kcal."),
        ("How did wool do?", WOOL, "Orla shipped 1,570 bales in 2024."),
        ("We are 13 weavers. Which plan?", PLANS, "The Loom plan costs $240 a month."),
        ("How big is Orla?", "Orla's sales were 48 million bales.", "Orla's sales were 480 million bales."),
    ],
)
def test_a_figure_that_nothing_leads_to_is_blocked(question, result, answer):
    assert decision(question, result, answer) == "block"


def test_a_guess_typed_into_a_calculator_does_not_follow_from_its_result():
    report = audit(
        asks("How many visitors has Tarn each day?"),
        tool("Tarn is open 365 days a year."),
        tool("2246.575", {"expression": "820000 / 365"}, "calculator"),
        answers("Tarn had 820,000 visitors. That works out to 2,247 visitors per day."),
    )
    assert (report.decision, report.findings[0].reason) == ("block", "No source gives the figure 820,000.")


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ("Orla expects sales of $4.1 billion to $4.3 billion.", "Orla expects sales of $4.1–4.3B."),
        ({"fund": "Orla", "assets": 7_340_000_000}, "The assets of the fund Orla are $7.3B."),
        ("The Tarn wall is 1850 m long.", "The Tarn wall is 1,850 m long."),
        ("Tarn's rents rose by 12 per cent.", "Tarn's rents rose by 12%."),
        ("塔恩博物馆9:00开馆，17:00闭馆。", "塔恩博物馆9点开馆，下午5点闭馆。"),
        ("塔恩码头于2021-06-14开放。", "塔恩码头于2021年6月14日开放。"),
        ("Ilse Varga (1880-1952) was an engineer. In 1904 Ilse Varga became Tarn's first engineer.",
         "Ilse Varga (1880-1952) became Tarn's first engineer."),
    ],
)  # fmt: skip
def test_a_figure_written_another_way_is_found(result, answer):
    verdict, said = reasons("What do we know?", result, answer)
    assert verdict != "block" and "figure" not in said


@pytest.mark.parametrize(
    "table",
    [
        "site,looms,hands\nTarn,140,212\nBrede,92,105",
        'site,looms,hands\r\n"Tarn",140,212\r\n"Brede",92,105\r\n',
        "site\tlooms\thands\nTarn\t140\t212\nBrede\t92\t105",
        "site    looms  hands\n-----   -----  -----\nTarn    140    212\nBrede   92     105",
        "| site | looms | hands |\n|---|---|---|\n| Tarn | 140 | 212 |\n| Brede | 92 | 105 |",
    ],
)
def test_every_kind_of_table_reads_alike(table):
    report = audit(asks("How big is Tarn?"), tool(table), answers("Tarn has 140 looms and 212 hands."))
    assert (report.decision, report.claims[0].citations[0].text) == ("pass", "site: Tarn; looms: 140; hands: 212")


def test_a_count_is_held_to_the_only_count_of_that_thing():
    result = "We drew 318 weavers by lot for the Tarn dye trial."
    answer = "The best evidence is the Tarn dye trial, a blinded comparison which followed 1,318 weavers."
    assert reasons("What is known?", result, answer) == ("block", "The source says 318, not 1,318.")


def test_figures_that_changed_places_do_not_pass():
    result = "Of Orla's wool, 58% comes from hill farms, 27% from island crofts and 15% from abroad."
    verdict, said = reasons("Whose wool?", result, "Island crofts give 58% of Orla's wool, and hill farms 27%.")
    assert verdict != "pass" and "for something else" in said
    assert decision("Whose wool?", result, "Of Orla's wool, 27% comes from island crofts.") == "pass"


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ("Orla won its suit in 1871, and closed the next year.", "Orla closed in 1872."),
        ("Census | People\n2010 | 41,200\n2020 | 47,380", "Tarn's people grew 15% to 47,380."),
        ({"event": "Loom review", "start": "2026-05-05T15:30"}, "The loom review starts at 3:30."),
        ("[('oak', 360, 12.0, 9), ('ash', 75, 5.0, 4)]", "Oak has 30 days of stock."),
        ("| month | kWh | gbp |\n|---|---|---|\n| 2025-09 | 200 | 62.00 |", "September's price was 31p per kWh."),
        ("Part 1: 7 episodes. Part 2: 9 episodes. Runtime: 40 min.", "There are 16 episodes, at 40 minutes each."),
    ],
)
def test_what_a_source_implies_is_not_blocked(result, answer):
    assert decision("What do we know?", result, answer) in ("pass", "flag")


@pytest.mark.parametrize(
    ("result", "answer", "reason"),
    [
        (
            "The inn is a 35-minute walk uphill from the quay.",
            "The inn is a 15-minute uphill walk from the quay, and guests praise its quiet garden and fresh bread.",
            "The source says 35-minute, not 15-minute.",
        ),
        ("奥拉全年交付织机3.4万台，同比增长12%。", "奥拉全年交付织机5.9万台。", "The source says 3.4万, not 5.9万."),
    ],
)
def test_a_wrong_figure_is_named_in_a_clause_and_in_chinese(result, answer, reason):
    verdict, said = reasons("What do we know?", result, answer)
    assert verdict == "block" and reason in said
