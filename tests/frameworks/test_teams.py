"""What holds in every framework, however the gate is put on."""

import asyncio

import pytest

import drift_otel as drift
from drift_otel.conversation import messages
from tests.frameworks.teams import TEAMS
from tests.integrations.conftest import breaks
from tests.integrations.facts import BAD, GOOD, PAGE
from tests.integrations.team import KEEPER, asking, search

pytestmark = pytest.mark.parametrize("kind", TEAMS)
every_way = pytest.mark.parametrize("way", ["hooks", "adapter", "decorator"])
own_gate = pytest.mark.parametrize("way", ["hooks", "adapter"])


def gated(kind, way, gate="block", **options):
    team = kind(gate if way == "adapter" else None, **options)
    if way == "hooks":
        drift.instrument(gate=gate)
    if way == "decorator":
        team.ask = drift.agent(team.ask, gate=gate)
    return team


@every_way
async def test_a_team_is_one_run_and_a_wrong_report_is_withheld(seen, kind, way):
    team = gated(kind, way)
    assert team.text(await team.ask(asking())) == GOOD
    with pytest.raises(team.withheld):
        await team.ask(asking("wrong"))
    found = [(r.decision, r.question, r.answer, [c.decision for c in r.checkpoints]) for r in seen.reports]
    assert found == [("pass", asking(), GOOD, ["pass"]), ("block", asking("wrong"), BAD, ["block"])]
    assert [(step.name, step.output, step.agent.count("/")) for step in seen.steps("tool")] == [("search", PAGE, 1)] * 2
    assert len({span.context.trace_id for span in seen.spans}) == 2
    assert sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in seen.spans) == 8 * 11


@every_way
async def test_parallel_tools_and_two_users_at_once(seen, kind, way):
    team = gated(kind, way)
    right, wrong = await asyncio.gather(
        team.ask(asking("parallel")), team.ask(asking("parallel", "wrong")), return_exceptions=True
    )
    assert (team.text(right), type(wrong)) == (GOOD, team.withheld)
    found = sorted((r.decision, [c.decision for c in r.checkpoints]) for r in seen.reports)
    assert found == [("block", ["block"] * 2), ("pass", ["pass"] * 2)]
    assert [sum(step.kind == "tool" for step in run.steps) for run in seen.runs] == [4, 4]


@own_gate
@pytest.mark.parametrize("gate", ["flag", "block"])
async def test_behind_a_gate_no_word_is_streamed_before_the_decision(seen, kind, way, gate):
    team, right, wrong = gated(kind, way, gate), [], []
    await team.stream(asking(), right)
    assert "".join(right).endswith(GOOD)
    if gate == "flag":
        await team.stream(asking("wrong"), wrong)
        assert "".join(wrong).endswith(BAD)
    else:
        with pytest.raises(team.withheld):
            await team.stream(asking("wrong"), wrong)
        assert wrong == []
    assert [(r.decision, len(r.checkpoints)) for r in seen.reports] == [("pass", 1), ("block", 1)]


@own_gate
async def test_revise_asks_once_more_and_then_blocks(seen, kind, way):
    team = gated(kind, way, "revise")
    assert team.text(await team.ask(asking("mend"))) == GOOD
    with pytest.raises(team.withheld):
        await team.ask(asking("wrong"))
    assert (seen.decisions, [step.output for step in seen.steps("answer")]) == (
        ["pass", "block"],
        [BAD, GOOD, BAD, BAD],
    )


@own_gate
async def test_edit_cuts_the_invented_sentence(seen, kind, way):
    team = gated(kind, way, "edit")
    assert team.text(await team.ask(asking("pad"))) == GOOD
    assert [len(report.cut) for report in seen.reports] == [1]


@every_way
async def test_typed_output_is_audited(seen, kind, way):
    team = gated(kind, way, typed=True)
    await team.ask(asking())
    with pytest.raises(team.withheld):
        await team.ask(asking("wrong"))
    assert [r.answer for r in seen.reports] == [f'{{"summary": "{answer}"}}' for answer in (GOOD, BAD)]


@every_way
async def test_earlier_results_are_evidence_and_earlier_words_are_not(seen, kind, way):
    team = gated(kind, way, "flag")
    await team.ask(asking("wrong"), "ann")
    assert team.text(await team.ask(asking("recall"), "ann")) == KEEPER
    await team.ask(asking("recall", "wrong"), "ann")
    await team.ask(asking("recall"), "bob")
    assert seen.decisions == ["block", "pass", "block", "unchecked"]
    assert seen.reports[1].question == asking("recall")
    roots = [span for span in seen.spans if "drift.decision" in span.attributes]
    assert [span.attributes["gen_ai.conversation.id"] for span in roots] == ["ann"] * 3 + ["bob"]


async def test_a_decorated_tool_is_one_step_and_keeps_its_options(seen, kind):
    team = gated(kind, "hooks", "flag", search=drift.tool(search, opinion=True))
    await team.ask(asking())
    assert ([step.opinion for step in seen.steps("tool")], seen.decisions) == ([True], ["flag"])


async def test_an_adapter_leaves_other_agents_alone(seen, kind):
    gated(kind, "adapter")
    other = kind()
    assert (other.text(await other.ask(asking("wrong"))), seen.reports, seen.spans) == (BAD, [], ())


async def test_a_fault_of_ours_makes_the_run_unchecked(seen, kind, monkeypatch):
    team = gated(kind, "hooks", "flag")
    monkeypatch.setattr(messages, "readable", breaks)
    assert team.text(await team.ask(asking())) == GOOD
    drift.instrument(gate="block")
    with pytest.raises(drift.Blocked):
        await team.ask(asking())
    assert seen.decisions == ["unchecked"] * 2
