import pytest

from tests.engine.runs import decision, grade


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("The mill earned $3.1 billion in 2022.", "The mill earned $3,100,000,000 in 2022."),
        ("The town has about 12,000 people.", "The town has 11,870 people."),
        ("The pier is 2 km long.", "The pier is 2,000 metres long."),
        ("The mill has twelve looms.", "The mill has 12 looms."),
        ("The pier opened on 4 March 1931.", "The pier opened on March 4, 1931."),
        ("The gate shuts at 9 pm.", "The gate shuts at 21:00."),
        ("The mill is in Vermont.", "The mill is in Barre, VT."),
    ],
)
def test_the_same_fact_in_another_form_is_not_held_against_a_claim(claim, source):
    assert decision("What do we know?", source, claim) in ("pass", "flag")


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("The mill earned $3.1 million in 2022.", "The mill earned $3.1 billion in 2022."),
        ("The pier is 2 miles long.", "The pier is 2 km long."),
        ("The Tarn pier opened in 1913.", "The Tarn pier opened in 1931."),
        ("The pier is open to cyclists.", "The pier is not open to cyclists."),
        ("塔恩码头于1913年开放。", "塔恩码头全长2公里，于1931年开放。"),
    ],
)
def test_another_figure_or_a_lost_not_is_a_conflict(claim, source):
    verdict = grade(claim, source)
    assert (verdict.support, verdict.citations[0].quote) == ("conflicting", source)


@pytest.mark.parametrize(("total", "fault"), [(75, None), (85, "calculation")])
def test_a_sum_is_redone(total, fault):
    claim = f"Orla has 40 looms and Brede has 35 looms, so together they have {total}."
    verdict = grade(claim, "Orla has 40 looms.", "Brede has 35 looms.")
    assert (verdict.fault, verdict.support == "conflicting") == (fault, bool(fault))


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("Repeat steps 4 and 5 until the dough is smooth.", "Repeat until the dough is smooth."),
        ("The clinic treats COVID-19 patients.", "The clinic treats covid patients."),
        ("The soup tasted thin.", "The soup tasted thin, no salt."),
        ("Oaks keep their leaves, while elms do not keep their leaves.", "Oaks keep their leaves. Elms shed leaves."),
        ("The Libyan port reopened.", "The port in Libya reopened."),
        ("The port is run by the UK.", "The port is run by the United Kingdom."),
    ],
)
def test_what_only_looks_like_a_mismatch_blocks_nothing(claim, source):
    assert decision("What do we know?", source, claim) in ("pass", "flag")


def test_a_latin_name_ends_where_chinese_begins():
    assert grade("Orla公司在2011年成立。", "据报道，Orla于2011年成立，该公司生产织布机。").support in ("direct", "weak")


@pytest.mark.parametrize(
    ("question", "source", "answer", "allowed"),
    [
        ("In what year did the pier open?", "Work began in 1928. The pier opened in 1931.", "1931", ("pass", "flag")),
        (
            "In what year did the Tarn pier open?",
            "Work began in 1928. The Tarn pier opened in 1931.",
            "1928",
            ["block"],
        ),
        ("Who built the pier?", "The pier opened in 1931. Ilse Berg opened it.", "Ilse Varga", ["block"]),
        ("Who funds it?", "It is funded by the WWF.", "World Wildlife Fund", ("pass", "flag")),
        ("How many looms are named?", "The looms are named Ada, Bea and Cora.", "3", ("pass", "flag")),
        ("Is Tarn a port?", "Tarn is a hill village.", "No", ("pass", "flag")),
        ("Is Tarn a port?", "Ferries are slow.", "Yes", ["block"]),
    ],
)
def test_a_bare_answer_stands_or_falls_with_its_value(question, source, answer, allowed):
    assert decision(question, source, f"<answer>{answer}</answer>") in allowed


def test_a_short_answer_is_held_to_each_of_its_parts():
    claim = "Orla Mills was formed in 1920 and is run by its weavers."
    assert decision("Which mill?", "Orla Mills was formed in 1920.", claim) in ("flag", "block")


def test_a_year_of_something_else_is_no_conflict():
    source = "Since its 1980 listing, the price of Orla stock has often passed that mark."
    assert grade("Orla stock passed that price mark, closing high in 1987.", source).support != "conflicting"


def test_digits_after_a_letter_are_not_read_from_their_middle():
    assert "000" not in grade("Orla earned R59,000,000.", "Orla earned R59,000,000.").reason


def test_a_publisher_may_be_named_from_its_address():
    page = {"url": "https://damwatch.example/sorrel", "text": "The Sorrel Dam leaks."}
    assert decision("Is all well with the Sorrel Dam?", page, "DamWatch says the Sorrel Dam leaks.") in ("pass", "flag")
