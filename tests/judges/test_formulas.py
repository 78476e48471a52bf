"""The dollar signs around inline mathematics are no money."""

import pytest

from drift_otel.text import quantities
from tests.engine.runs import decision

QUESTION, FACT = "How long is the pier?", "The pier is 48 metres long."


@pytest.mark.parametrize("length", ["$%d$ metres", "$$%d$$ metres", r"$\approx %d$ metres", r"$%d\text{ metres}$"])
def test_a_figure_in_a_formula_is_checked_as_any_other(length):
    right, wrong = (decision(QUESTION, FACT, f"The pier is {length % figure} long.") for figure in (48, 84))
    assert right != "block" and wrong == "block"


def test_the_unit_after_a_formula_counts():
    assert decision(QUESTION, FACT, "The pier is $48$ metres long.") == "pass"
    assert decision(QUESTION, FACT, "The pier is $48$ feet long.") == "block"


@pytest.mark.parametrize("answer", [FACT, "The pier is $48$ metres long."])
def test_a_source_may_have_the_formula(answer):
    assert decision(QUESTION, "The pier is $48$ metres long.", answer) == "pass"


@pytest.mark.parametrize("text", ["$5 to $10", "$5-$10", "$5/$10", "5$, 10$", "$5 or 10$", "$5 (A$ 7)", r"$\$5$"])
def test_prices_stay_money(text):
    assert quantities.find(text)[0].is_money
