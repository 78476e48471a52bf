import json

from hypothesis import given, settings
from hypothesis import strategies as st

from drift_otel.model.report import BEST_TO_WORST
from tests.engine.runs import answers, asks, audit, hands_off, run, says, tool

seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)

NAMES = st.sampled_from(["Ilse Varga", "the Sorrel Dam", "Tarn", "Oskar Lind", "Åse Ørn", '"Old Skerry"', "林岚"])
LINKS = st.sampled_from(
    ["built", "did not build", "is near", "was sold to", "paid $4.5 million to", "left in 1921 for"]
)
FACTS = st.builds(lambda a, link, b: f"{a[0].upper()}{a[1:]} {link} {b}.", NAMES, LINKS, NAMES)
PROSE = st.lists(FACTS | st.text(max_size=20), min_size=1, max_size=4).map(" ".join)
RESULTS = st.one_of(
    PROSE,
    st.builds(lambda text, ascii: json.dumps({"hits": [{"text": text}]}, ensure_ascii=ascii), PROSE, st.booleans()),
    PROSE.map(lambda text: json.dumps({"result": json.dumps({"body": text, "open": False, "wifi": None})})),
)
AGENTS = st.sampled_from(["main", "main/scout"])
STEPS = st.lists(
    st.one_of(
        st.builds(lambda r, q, agent: tool(r, {"query": q}, agent=agent), RESULTS, NAMES, AGENTS),
        st.builds(says, PROSE, AGENTS),
        st.builds(hands_off, PROSE, FACTS),
    ),
    max_size=7,
)
QUESTION = asks("What happened?")


@seeded
@given(STEPS, PROSE)
def test_quotes_occur_in_their_steps_and_spans_partition_them(steps, answer):
    whole = run(QUESTION, *steps, answers(answer))
    report = audit(*whole.steps)
    assert "inside drift-otel" not in report.reason
    assert sorted(step_id for span in report.spans for step_id in span.step_ids) == sorted(s.id for s in whole.steps)
    for claim in [*report.claims, *(claim for point in report.checkpoints for claim in point.claims)]:
        assert claim.citations or claim.support not in ("direct", "conflicting")
        assert all(c.quote in whole.steps[int(c.step_id)].output for c in claim.citations)


ECHOES = st.sampled_from(
    [
        lambda fact: tool({"query": fact, "results": []}, {"query": fact}),
        lambda fact: tool(fact, {"query": fact}),
        lambda fact: tool(f"{fact}\n", {"code": f"print({fact!r})"}, "python"),
        lambda fact: says(f"<tool_result>{fact}</tool_result>"),
        lambda fact: says(fact),
    ]
)


@seeded
@given(st.lists(RESULTS.map(tool), min_size=1, max_size=3), FACTS, ECHOES)
def test_an_echo_never_raises_a_grade(steps, fact, echo):
    plain, echoed = (audit(QUESTION, *steps, *extra, answers(fact)).claims for extra in ([], [echo(fact)]))
    assert BEST_TO_WORST.index(echoed[0].support) >= BEST_TO_WORST.index(plain[0].support)
