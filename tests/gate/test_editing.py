"""What `gate="edit"` cuts, what it leaves, and when it withholds."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import drift_otel as drift
from tests.live.conftest import seen  # noqa: F401
from tests.live.test_wrapping import STYLES, function_of, outcome

pytestmark = pytest.mark.usefixtures("seen")

TASK = "Write a report on Orrin."
FACTS = {
    "The Orrin kelp market was worth {} million dollars in 2025.": (48, 84),
    "Orrin had {} licensed farms in 2025.": (112, 211),
    "The Orrin ferry carries {} passengers.": (640, 460),
    "The Orrin tunnel is {} metres long.": (4120, 2140),
    "The Orrin library holds {} maps.": (8300, 3800),
}
GOOD, BAD = ([fact.format(figures[side]) for fact, figures in FACTS.items()] for side in (0, 1))
A, B, C, X, Y = *GOOD[:3], *BAD[3:]
PAGE = " ".join(GOOD) + " https://orrin.example/a https://orrin.example/b"
KEY = "sk-" + "a1B2" * 10


def edit(answer, question=TASK, **options):
    """What the caller gets, or None if it is withheld, and the report."""
    reports = []

    @drift.agent(gate="edit", on_report=reports.append, on_block=lambda report: None, **options)
    def main(question):
        drift.evidence(PAGE)
        return answer

    return main(question), reports[0]


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        (f"{A} {X} {B}", f"{A} {B}"),
        (f"{X} {Y}  {A}\n", f"{A}\n"),
        (f"{A} {X}\n\n{B}", f"{A}\n\n{B}"),
        (f"{A}\n\n{X}\n\n{Y}\n\n{B}", f"{A}\n\n{B}"),
        (f"{A}\r\n\r\n{X}\r\n", f"{A}\r\n"),
        (f"- {A}\n- {X}\n- {B}", f"- {A}\n- {B}"),
        (f"- {A}\n- {X}\n\n{B}", f"- {A}\n\n{B}"),
        (f"1. {X} {A}\n2. {Y}\n3. {B}", f"1. {A}\n3. {B}"),
        (f"{A}\n1. {X}\n2. {B}", f"{A}\n\n2. {B}"),
        (f"- {A}\n- {X}\n  - {B}", f"- {A}"),
        (f"> {A}\n>\n> {X}\n>\n> {B}", f"> {A}\n>\n> {B}"),
        (f"**{X} {A}** *{B} {Y}*", f"**{A}** *{B}*"),
        (f"{A} **{X}** {B}", f"{A} {B}"),
        (f"{A}\n\n**{X}**\n\n| Fact |\n|---|\n| {X} |\n| {B} |", f"{A}\n\n| Fact |\n|---|\n| {B} |"),
        (f"| Fact |\n|---|\n| {X} |\n| {A} |\n| {Y} |\n\n{B}", f"| Fact |\n|---|\n| {A} |\n\n{B}"),
        (f"{A} {X} [1]\n\n[1] https://orrin.example/a", f"{A}\n\n[1] https://orrin.example/a"),
        (
            f"{A[:-1]} [1]. {X[:-1]} [1].\n\n[1] https://orrin.example/a",
            f"{A[:-1]} [1].\n\n[1] https://orrin.example/a",
        ),
        (f"{A}\n\n```text\n{X}\n```\n", f"{A}\n"),
        (f"{A}\n\n```text\n{X}", A),
        (f"{A}\n\n~~~\n{C}\n{X}\n---\n~~~\n\n{B}", f"{A}\n\n{B}"),
        (f"{A}\n\n> ```\n> {X}\n> ```\n\n{B}", f"{A}\n\n{B}"),
        (f"{A} {X}\n\n```\nls -l\n```\n", f"{A}\n"),
        (f"- {A}\n- {X}\n  ```\n  ls -l\n  ```\n- {B}", f"- {A}\n- {B}"),
        (f"{A}\n\n```\nls -l\n```\n\n{X}\n\n{B}", f"{A}\n\n```\nls -l\n```\n\n{B}"),
        (f"```sh\nexport K={KEY}\n```\n{A} {X} {B}", f"```sh\nexport K={KEY}\n```\n{A} {B}"),
        (f"{A} {X[:-1]} ({KEY}). {B}\n```sh\n{KEY} \ud800\n```", f"{A} {B}\n```sh\n{KEY} \ud800\n```"),
    ],
)
def test_a_sentence_goes_with_its_own_markup(answer, left):
    assert edit(answer)[0] == left


@st.composite
def documents(draw, sentences):
    def line(styles=("{}", "{}", "**{}**")):
        return " ".join(draw(st.sampled_from(styles)).format(draw(sentences)) for _ in some()[:2])

    def some():
        return range(1, draw(st.integers(2, 4)))

    forms = [
        lambda: line(["{}"]),  # A line that is left all in bold becomes a label for what follows.
        lambda: "\n".join(f"- {line()}" for _ in some()),
        lambda: "\n".join(f"{number}. {line()}" for number in some()),
        lambda: "> " + line(["{}"]),
        lambda: "| Fact |\n|---|\n" + "\n".join(f"| {draw(sentences)} |" for _ in some()),
    ]
    blocks = draw(st.permutations([A, *(draw(st.sampled_from(forms))() for _ in some())]))
    return ("\n\n".join(blocks) + draw(st.sampled_from(["", "\n"]))).replace(
        "\n", draw(st.sampled_from(["\n", "\r\n"]))
    )


PROPERTY = settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@PROPERTY
@given(documents(st.sampled_from(GOOD)))
def test_a_clean_answer_is_returned_untouched(answer):
    returned, report = edit(answer)
    assert returned is answer and report.cut == ()


@PROPERTY
@given(documents(st.sampled_from([A, B, C, X, Y])))
def test_nothing_goes_but_the_sentences_that_the_report_names(answer):
    returned, report = edit(answer)
    named = [answer[sentence.start : sentence.end] for sentence in report.cut]
    named = [text for text in named if text != "| Fact |"]  # A header goes with the last of its rows.
    assert len(named) == answer.count(X) + answer.count(Y) and all(X in text or Y in text for text in named)
    remaining = iter(answer)
    assert all(character in remaining for character in returned)

    def read(text):
        """Each sentence as its reader sees it, with the element that it is in."""
        html = MarkdownIt().enable("table").render(text)
        assert "*" not in html and "|" not in html and not re.search(r"<(li|blockquote)>\s*</", html)
        blocks = re.findall(r"<(li|td|blockquote|p)>(.*?)</\1>", html, re.S)
        return [(tag, found) for tag, inside in blocks for found in re.findall(r"[A-Z][^.<]*\.", inside)]

    assert read(returned) == [(tag, sentence) for tag, sentence in read(answer) if sentence not in (X, Y)]


@pytest.mark.parametrize(
    ("answer", "question", "why"),
    [
        (X, TASK, "does not answer"),
        (f"{A} {X}", "How long is the Orrin tunnel?", "does not answer"),
        (f"{A}\n\n\\boxed{{2140}}", "How long is the Orrin tunnel?", "does not answer"),
        ({"answer": f"{A} {X}"}, TASK, "typed"),
        (f'{{"market": "{A}", "tunnel": "{X}"}}', TASK, "typed"),
        (f"{A[:-1]} [1]. {B}\n\n[1] {X}", TASK, "reference"),
    ],
)
def test_an_answer_that_cutting_cannot_save_is_withheld(answer, question, why):
    returned, report = edit(answer, question)
    assert returned is None and report.cut == () and why in report.notes[-1]


def test_an_aside_is_cut_from_the_answer_to_a_question():
    assert edit(f"{A} {X}", "How big was the Orrin kelp market in 2025?")[0] == A


@pytest.mark.parametrize("style", STYLES)
def test_every_kind_of_function_is_edited_and_the_trace_says_so(seen, style):  # noqa: F811
    agent = drift.agent(function_of(style, lambda: drift.evidence(PAGE) or f"{A} {X}"), gate="edit")
    assert outcome(agent(TASK)) == A
    (span,), (cut,) = seen.spans("agent"), seen.reports[0].cut
    assert (span.attributes["drift.cut.count"], span.attributes["drift.withheld"]) == (1, False)
    assert span.attributes["drift.cut.claims"] == cut.claim_ids[0]


def test_a_parent_reads_the_edited_report_of_a_sub_agent(seen):  # noqa: F811
    helper = drift.agent(lambda task: drift.evidence(PAGE) or f"{A} {X}", gate="edit")
    assert drift.agent(lambda question: helper(question), gate="block")(TASK) == A


def test_a_generators_return_value_does_not_give_away_what_was_cut():
    @drift.agent(gate="edit")
    def main(question):
        drift.evidence(PAGE)
        yield from (A, " ", X)
        return f"{A} {X}"

    def consumer():
        yield (yield from main(TASK))

    assert list(consumer()) == [A, None]
