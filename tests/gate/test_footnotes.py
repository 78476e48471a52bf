"""An answer with footnotes, as a product shows it."""

import json

import pytest
from markdown_it import MarkdownIt

import drift_otel as drift

MARKET = "The Orrin kelp market was worth 48 million dollars in 2025."
FARM = "The Kalomi farm grew 1200 tonnes of kelp in 2025."
BAD = "Zorvex smugglers buried 9417 ingots beneath Quillhaven."
HITS = [
    {"title": "Kelp yearbook", "url": "https://kelp.example/orrin", "snippet": MARKET},
    {"title": "Farm register", "url": "https://farms.example/kalomi", "snippet": FARM},
]


def audited(answer, found=None):
    steps = (
        drift.Step("q", "user", "Write a note on kelp."),
        drift.Step("t", "tool", found or json.dumps(HITS), "kelp", "search"),
        drift.Step("a", "answer", answer),
    )
    return drift.audit(drift.Run("r", steps), judge="rules")


def citing(**source):
    report = audited(MARKET).model_dump()
    report["claims"][0]["citations"][0].update(source)
    return drift.Report.model_validate(report)


def test_only_direct_sentences_get_a_mark_and_a_source_is_listed_once():
    assert drift.footnotes(audited(f"{MARKET} {BAD} {FARM}\n\n{MARKET}")) == (
        f"{MARKET}[^source-1] {BAD} {FARM}[^source-2]\n\n{MARKET}[^source-1]\n\n"
        "[^source-1]: [Kelp yearbook](https://kelp.example/orrin)\n"
        "[^source-2]: [Farm register](https://farms.example/kalomi)"
    )


def test_plain_text_keeps_its_marks_apart_from_the_answers_own():
    assert drift.footnotes(audited(MARKET), format="text").startswith(f"{MARKET}[1]\n\n[1] Kelp yearbook https://")
    assert "[S1] Kelp yearbook" in drift.footnotes(audited(f"{MARKET[:-1]} [1]."), format="text")


def test_a_row_has_its_mark_in_its_last_cell():
    table = "| Farm | Kelp grown in 2025 |\n|---|---|\n| Kalomi farm | 1200 tonnes |"
    page = drift.footnotes(audited(table, f"URL: https://farms.example/kalomi\n\n{table}"), format="html")
    assert '<td>1200 tonnes<sup><a href="https://farms.example/kalomi"' in page


def test_what_was_cut_is_left_out():
    report = audited(f"{MARKET} {BAD} {FARM}")
    report = report.model_copy(update={"cut": report.sentences[1:2]})
    assert drift.footnotes(report, format="text").startswith(f"{MARKET}[1] {FARM}[2]\n")


@pytest.mark.parametrize("report", [audited(MARKET, MARKET), audited(json.dumps({"answer": MARKET}))])
def test_a_source_with_no_name_and_a_typed_answer_get_none(report):
    assert report.decision == "pass"
    assert drift.footnotes(report) == report.answer


@pytest.mark.parametrize(
    "address",
    ["javascript:alert(1)", "data:text/html,x", "file:///etc/hosts", "//kelp.example", "https://a@kelp.example"],
)
def test_only_a_web_address_becomes_a_link(address):
    report = citing(url=address)
    assert "<a " not in drift.footnotes(report, format="html")
    assert "<a " not in MarkdownIt().render(drift.footnotes(report).replace("[^source-1]:", ""))


def test_a_title_and_an_address_stay_text():
    report = citing(title="<b>A</b> ![i](x)\n\n# B](y)", url='https://kelp.example/a b)"<i>')
    shown = ">&lt;b&gt;A&lt;/b&gt; ![i](x) # B](y)</a>"
    for page in (
        drift.footnotes(report, format="html"),
        MarkdownIt().render(drift.footnotes(report).replace("]:", "")),
    ):
        assert shown in page
        assert 'href="https://kelp.example/a%20b%29%22%3Ci%3E"' in page


def test_an_answer_brings_no_html_and_no_footnote_of_ours():
    report = audited(
        f"{BAD}[^source-1] <script>x</script> ![i](https://a.example/i) [j](mailto:a@b.example)\n\n{MARKET}"
    )
    page = drift.footnotes(report, format="html")
    assert "<script" not in page and "<img" not in page and 'href="mailto' not in page
    assert f"{BAD}\\[^source-1]" in drift.footnotes(report)


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="takes a Report"):
        drift.footnotes(MARKET)
    with pytest.raises(ValueError, match="format must be"):
        drift.footnotes(audited(MARKET), format="pdf")


def cited(found):
    report = audited(MARKET, found if isinstance(found, str) else json.dumps(found))
    citation = report.claims[0].citations[0]
    return citation.title, citation.url, drift.footnotes(report).partition("[^source-1]: ")[2]


@pytest.mark.parametrize(
    ("path", "escaped"),
    [("Pier_(structure)", "Pier_%28structure%29"), ("O'Hare", "O%27Hare"), ("my file.pdf", "my%20file.pdf")],
)
def test_an_address_is_kept_whole(path, escaped):
    url = f"https://a.example/{path}"
    expected = ("Guide", url, f"[Guide](https://a.example/{escaped})")
    assert cited({"title": "Guide", "url": url, "text": MARKET}) == expected
    assert cited({"metadata": {"title": "Guide", "source": url}, "page_content": MARKET}) == expected
    if " " not in path:
        assert cited(f"Title: Guide\nURL: {url}\n{MARKET}") == cited(f"[Guide]({url})\n{MARKET}") == expected


def test_an_address_loses_only_its_credential():
    title, url, note = cited({"title": "Guide", "url": "https://a.example/p?api_key=abcdef123456", "text": MARKET})
    assert (title, url) == ("Guide", "https://a.example/p?api_key=[secret]")
    assert note.startswith("Guide") and "abcdef" not in note


@pytest.mark.parametrize("title", ["Port guide", "Port\nguide"])
def test_a_title_is_kept_without_its_address(title):
    assert cited({"title": title, "url": "/guide", "text": MARKET[:-1]}) == ("Port guide", "", "Port guide")


@pytest.mark.parametrize(
    "other",
    [
        {"author": {"name": "Al", "url": "https://al.example"}},
        {"reviewer": {"title": "Dr", "link": "https://al.example"}},
        {"author_url": "https://al.example"},
    ],
)
def test_the_address_of_something_else_is_not_the_source(other):
    assert cited([{"snippet": MARKET, **other}]) == ("", "", "")
    assert cited([{"snippet": MARKET, **other, "url": "https://a.example/p"}])[:2] == ("", "https://a.example/p")
