import json
import re

from drift_otel.model.run import Run, Step
from tests.readers.samples import QUESTION, RIGHT, SOURCE, WRONG
from tests.render.pages import MARKUP, chat_run, page_of, run_with_markup


def test_a_quote_is_highlighted_amid_its_source():
    html = page_of([chat_run("a", QUESTION, f"Some history. {SOURCE}", WRONG)])
    assert f"Some history. <mark>{RIGHT}</mark> Its first keeper" in html


def test_json_escapes_in_a_source_are_undone():
    source = json.dumps({"text": "Le phare d'Orlén a ouvert.\n" + SOURCE})
    assert "Orlén a ouvert.\n<mark>" in page_of([chat_run("a", QUESTION, source, RIGHT)])


def test_markup_stays_text_and_only_web_addresses_are_links():
    html = page_of([run_with_markup()])
    assert MARKUP not in html and "<img" not in html and html.count("</script>") == 1
    assert set(re.findall(r'href="([^#][^"]*)"', html)) == {"https://orlen.example/a?b=1&amp;c=2"}


def test_secrets_and_lone_surrogates_do_not_reach_the_page():
    key = "sk-" + "a1B2" * 10
    html = page_of([chat_run("a", QUESTION, json.dumps({"key": key, "note": "\ud800", "text": SOURCE}), RIGHT)])
    assert key.encode() not in html.encode()


def test_a_large_run_makes_a_small_page():
    steps = [Step(str(n), "tool", "Gulls." + " " * 4000 + "Terns.", name="search") for n in range(400)]
    html = page_of([Run("long", (Step("q", "user", QUESTION), *steps, Step("a", "answer", RIGHT)))])
    assert len(html) < 500_000 and "Steps left out" in html


def test_a_run_without_steps_is_shown_with_its_reason():
    assert "The run has no final answer." in page_of([Run("empty", ())])
