"""How each figure of a claim is accounted for, before any model reads it."""

import pytest

from drift_otel.engine.case import Case
from drift_otel.engine.claims.ledger import Entry
from drift_otel.judges.checks.comparison import Comparison
from tests.engine.runs import run, tool

WEATHER = {"place": "Skerry", "summit_m": 1870, "high": 20, "wind_kmh": 40}
FERRY = {"ferry": "Heron", "departs": "07:48", "arrives": "09:13", "fare_cents": 1850, "load": 0.64}
WOOL = "quarter,bales_2023,bales_2024\nQ1,310,344\nQ2,295,371\nQ3,402,388"
PLANS = "The Loom plan costs $17 per weaver a month. The Mill plan costs $29 per weaver a month."
ACCOUNTS = "Orla accounts (in thousands of USD)\n| Item | 2022 |\n|---|---|\n| Revenue | 41,800 |"
ORDER = {"order": "K-204", "items": [{"name": "oak", "price": 122}, {"name": "ash", "price": 139}]}


def basis(result, claim, figure, question=""):
    case = Case()
    case.take(run(tool(result)).steps[0])
    figures = Comparison(Entry("", claim), case.evidence, question).figures
    return next(found.basis for found in figures if figure in found.quantity.text)


@pytest.mark.parametrize(
    ("result", "claim", "figure"),
    [
        ("The mill earned $3,100,000,000.", "The mill earned $3.1 billion.", "3.1"),
        ("The town has 11,870 people.", "The town has about 12,000 people.", "12,000"),
        ("The pier is 2,000 metres long.", "The pier is 2 km long.", "2"),
        ("The mill has 12 looms.", "The mill has twelve looms.", "twelve"),
        ("The mill has three hundred and twenty looms.", "The mill has 320 looms.", "320"),
        ("The pier opened on March 4, 1931.", "The pier opened on 4 March 1931.", "March"),
        ("The gate shuts at 21:00.", "The gate shuts at 9 pm.", "9"),
        ("Orla sales, FY24: $7M.", "Orla's sales were $7 million in fiscal 2024.", "2024"),
        ("In the poll, 66.1% of weavers agreed.", "About two thirds of the weavers agreed.", "thirds"),
        ("Orla expects sales of $4.1 billion to $4.3 billion.", "Orla expects sales of $4.1–4.3B.", "4.1"),
        ("Die Stadt Tarn hat 21.430 Einwohner.", "Die Stadt Tarn hat rund 21.400 Einwohner.", "21"),
        ("塔恩博物馆9:00开馆，17:00闭馆。", "塔恩博物馆下午5点闭馆。", "5"),
        ("塔恩码头于2021-06-14开放。", "塔恩码头于2021年6月14日开放。", "14"),
        ({"单位": "万元", "奥拉收入": 73500}, "奥拉收入7.35亿元。", "7.35"),
        ({"event": "Loom review", "start": "2026-05-05T15:30"}, "The loom review starts at 3:30.", "3:30"),
        (FERRY, "The fare of the ferry Heron is $18.50.", "18.50"),
        (FERRY, "The load of the ferry Heron is 64%.", "64"),
        (WEATHER, "Skerry has a wind of 25 mph.", "25"),
        (WEATHER, "The summit of Skerry stands at 6,135 ft.", "6,135"),
        (ACCOUNTS, "Orla's revenue was $41.8 million.", "41.8"),
        (ORDER, "The order has two items.", "two"),
    ],
)
def test_a_figure_in_another_form_is_stated(result, claim, figure):
    assert basis(result, claim, figure) == "stated"


@pytest.mark.parametrize(
    ("result", "claim", "figure", "question"),
    [
        (WEATHER, "Skerry has a high of 68°F.", "68", ""),
        (FERRY, "The ferry Heron takes 1 h 25 min.", "25", ""),
        (WOOL, "Orla shipped 1,103 bales in 2024.", "1,103", ""),
        (ORDER, "The order's price comes to $261.", "261", ""),
        (PLANS, "The Loom plan costs $221 a month.", "221", "We are 13 weavers. Which plan?"),
        (PLANS, "The Mill plan costs $12 more per weaver.", "12", ""),
        ("Orla's sales rose to 66,000 bales from 55,000.", "Orla's sales jumped 20%.", "20", ""),
        ("Ilse Varga (1880 - 1952) built dams.", "Ilse Varga died at 71.", "71", ""),
        (
            "The loom came on 20 January. A loom can go back within 21 days.",
            "The loom can go back until 10 February.",
            "10",
            "",
        ),
        ({"job": "backup", "ended": "2026-03-02T23:15:00Z"}, "The backup ended at 8:15 AM JST.", "8:15", ""),
    ],
)
def test_a_figure_that_follows_from_the_record_is_computed(result, claim, figure, question):
    assert basis(result, claim, figure, question) == "computed"


@pytest.mark.parametrize(
    ("result", "claim", "figure"),
    [
        (WEATHER, "Skerry has a high of 91°F.", "91"),
        (WOOL, "Orla shipped 1,570 bales in 2024.", "1,570"),
        (ORDER, "The order's price comes to $216.", "216"),
        (PLANS, "The Loom plan costs $240 a month.", "240"),
        ("Orla's sales were 48 million bales.", "Orla's sales were 470 million bales.", "470"),
        ({"account": "rent", "dollars": 1275.0}, "The rent was $12.75.", "12.75"),
    ],
)
def test_a_figure_that_nothing_leads_to_is_absent(result, claim, figure):
    assert basis(result, claim, figure) == "absent"
