"""What leans on a cut sentence goes with it, or the answer is withheld."""

import random

import pytest

import drift_otel as drift
from drift_otel.engine.claims import delivery
from drift_otel.gate import editing
from drift_otel.model.report import Claim, Report, Sentence
from tests.live.conftest import seen  # noqa: F401

TASK = "Write a report on Tarn."
KEEP = "Tarn has a deep harbour."


def edit(marked, question=TASK, material=True):
    """Edits an answer whose failed sentences hold "§", and whose unproven ones hold "¶". None if it is withheld."""
    sentences, claims = [], []
    answer = marked.replace("§", "").replace("¶", "")
    marks = {len(marked[:at].replace("§", "").replace("¶", "")): mark for at, mark in enumerate(marked) if mark in "§¶"}
    for number, part in enumerate(delivery.read(answer)):
        found = {mark for at, mark in marks.items() if part.start <= at < part.end}
        is_claim = "§" in found or (part.text and not found and part.form != "heading")
        support = "conflicting" if "§" in found else "direct" if is_claim else None
        sentences.append(Sentence(start=part.start, end=part.end, claim_ids=(f"c{number}",), support=support))
        if support:
            known = {"type": "evidence", "status": "finalized", "introduced_at": "s1", "consequential_at": "s1"}
            known |= {"on_path": True, "material": material, "reason": ""}
            claims.append(Claim(id=f"c{number}", text=part.text, support=support, **known))
    decision = "block" if material else "flag"
    report = Report(id="r", judge="test", decision=decision, reason="", question=question, answer=answer)
    report = editing.planned(report.model_copy(update={"sentences": sentences, "claims": claims}), answer, False)
    return editing.edited(answer, report) if report.cut else None


@pytest.mark.parametrize(
    "leaning",
    [
        "## Do not eat (§2031 list)\n\n- Death cap\n\n### Also\n\nFool's funnel grows here.",
        "Do not eat (§2031 list)\n---\n\n- Death cap",
        "**Do not eat (§2031 list)**\n\n- Death cap\n\nFool's funnel is worse.",
        "DO NOT EAT (§2031 LIST)\n\n- Death cap",
        "**Wrack Ltd (§2031)**\n\n**Risks:**\n\n- Fined twice\n\n**Products:**\n\n- Dried dulse",
        "Since §2031 nobody may eat:\n\n- Death cap\n- Fool's funnel",
        "Since §2031 nobody may eat:\nDeath cap\nFool's funnel",
        "The following were banned in §2031.\n\n- Death Cap is the worst of all.",
        "Two kinds were banned in §2031.\n\n- Death cap\n- Fool's funnel",
        "- Wrack Ltd (§2031)\n  - Fined twice\n  - Now bankrupt",
        "- **Wrack Ltd** was founded in §2031. Fined twice since.",
        "- Banned since §2031:\n- Death cap",
        "| Kind | Price in §2031 |\n|---|---|\n| Dulse | 4 |",
        "| Firm | Fact |\n|---|---|\n| Wrack | Founded §2031 |\n| | Fined twice |",
        "| Firm | Staff |\n|---|---|\n| Wrack | §31 |\n| Total | 40 |",
        "1. Do not eat (§2031 list)\n- Death cap",
        "- **Do not eat (§2031 list)**\n- Death cap",
        "- Banned in §2031:\n\nDeath cap",
        "> **Do not eat (§2031 list)**\n> - Death cap",
        "The ban of §2031 covers these.\n\nDeath cap.",
        "What did the ban of §2031 cover?\nDeath cap and the like.",
        "The daily dose is §31 mg. Children need half.",
        "Step 1: Shut the valve.\nStep 2: Wait §31 minutes.\nStep 3: Open the lid.",
        "- Shut the valve.\n- Wait §31 minutes.\n- Open the lid.",
        "Shut the valve. Wait §31 minutes. Open the lid.",
        "Firm: §Wrack\nStatus: bankrupt",
        "Wrack Ltd was founded in §2031. It was fined twice. Its owner fled.",
        "Wrack Ltd was founded in §2031.\n\nIt was fined twice.",
        "Wrack Ltd was founded in §2031. The company was fined twice.",
        "Wrack Ltd was founded in §2031. Revenue fell by half.",
        "Wrack Ltd was founded in §2031. Tarn Council fined it twice.",
        "A storm came in §2031. As a result, Tarn closed the pier.",
        "Tarn banned dulse in §2031. The same goes for wrack.",
        "Die Firma Wrack wurde §2031 gegründet und ist nicht mehr da. Sie wurde von der Stadt mit einer Strafe belegt.",
        "蓝藻公司成立于§2031年。去年被罚款两次。",
        "1. Open the valve.\n2. Wait §31 minutes.\n3. Light the burner.",
        "Dulse costs §31 euros.[^price]\n\n[^price]: Before tax.",
        "## Prices¶ today\n\n- Dulse costs §31 euros.",
        "¶Prices:\n\n- Dulse costs §31 euros.",
    ],
)
def test_what_leans_on_a_cut_goes_with_it(leaning):
    safe = f"## Safe\n\n{KEEP}"
    assert edit(f"{safe}\n\n{leaning}") == safe


@pytest.mark.parametrize(
    ("marked", "left"),
    [
        (f"## Old (§2031)\n\n- Gone\n\n## New\n\n{KEEP}", f"## New\n\n{KEEP}"),
        (f"Banned in §2031:\n\n- Death cap\n\n{KEEP}", KEEP),
        (f"Tarn has §31 piers. {KEEP} It never freezes.", f"{KEEP} It never freezes."),
        (f"{KEEP} Tarn has §31 piers. The ferry runs daily.", f"{KEEP} The ferry runs daily."),
        (f"{KEEP} Wrack employs §31 people. Dulsea employs 40 people.", f"{KEEP} Dulsea employs 40 people."),
        (f"{KEEP}\n\n- Dried dulse\n- §Fresh wrack\n- Kelp meal", f"{KEEP}\n\n- Dried dulse\n- Kelp meal"),
        (
            f"{KEEP}\n\n| Firm | Staff |\n|---|---|\n| Wrack | §31 |\n| Dulsea | 40 |",
            f"{KEEP}\n\n| Firm | Staff |\n|---|---|\n| Dulsea | 40 |",
        ),
        (f"{KEEP}\n\n- Room 4 sleeps §31.\n- Room 5 sleeps two.", f"{KEEP}\n\n- Room 5 sleeps two."),
        (f"- **Dulse**\n- **§Wrack**\n\n{KEEP}", f"- **Dulse**\n\n{KEEP}"),
        (f"Ann Holt came in §2031. {KEEP} Later on she left.", KEEP),
        (f"1. {KEEP}\n2. Tarn has §31 piers.\n\nTarn is proud of point 2.", f"1. {KEEP}"),
        (f"1. {KEEP}\n2. Tarn has §31 piers.\n\nTarn is proud of point 1.", f"1. {KEEP}\n\nTarn is proud of point 1."),
    ],
)
def test_what_stands_by_itself_stays(marked, left):
    assert edit(marked) == left


def test_a_list_never_joins_the_one_above_the_cut():
    left = edit(f"{KEEP} ¶Safe to eat:\n\n- Dulse\n\nTarn has §31 piers.\n\n- Tarn Weed grows on the piers.")
    assert left == f"{KEEP} Safe to eat:\n\n- Dulse"


@pytest.mark.parametrize(
    "repeat",
    ["## A ¶$31 million trade\n\nDulse sells well.", "¶Shall I break the 31,000,000 down?", "¶Wow, $31m!"],
)
def test_a_cut_figure_survives_nowhere(repeat):
    assert edit(f"{KEEP} Tarn sold §31 million dollars of dulse.\n\n{repeat}") == KEEP


@pytest.mark.parametrize("mark", ["[^dose]", "[2]", "†"])
def test_a_sentence_is_not_released_without_its_footnote(mark):
    assert edit(f"{KEEP} Tarn sells dulse as a cure{mark}.\n\n{mark}: Never more than §31 grams.") is None


def test_code_is_never_released_with_a_line_missing():
    assert edit(f"{KEEP}\n\n```sh\ncd §/srv/tarn31\nrm -r ./old\n```") is None


def test_the_reasons_for_an_answer_are_not_released_without_it():
    question = "Which island has a deep harbour, two ferries and a ruined abbey?"
    assert edit(f"That is §Little Wrack.\n\n{KEEP}", question) is None


def test_a_numbered_list_of_reasons_is_no_procedure():
    first, last = "1. **Harbour**: Deep all year.", "3. **Ferry**: Twice a day."
    assert edit(f"{KEEP}\n\n{first}\n2. **Piers**: Tarn has §31.\n{last}") == f"{KEEP}\n\n{first}\n{last}"


def test_a_failed_claim_that_is_not_material_is_cut_too():
    assert edit(f"{KEEP} Tarn is §lovely in spring.", material=False) == KEEP


FIRMS = ["Wrack Ltd", "Dulse Works", "Selkie Foods", "Tangle Farms", "Norrie Marine"]
GOODS = ["dried dulse", "kelp meal", "sea lettuce", "carrageen powder", "pickled samphire"]


def profile(rng, firm, goods, year):
    """Some Markdown on one firm, in which `goods` can be told to be the firm's only from the words with the year."""
    return rng.choice(
        [
            f"### {firm} was founded in {year}\n\n- Sells {goods}",
            f"**{firm} was founded in {year}**\n\nSells {goods}.",
            f"{firm} was founded in {year}:\n\n- Sells {goods}",
            f"- {firm} was founded in {year}.\n  - Sells {goods}",
            f"{firm} was founded in {year}. It sells {goods}.",
            f"{firm} was founded in {year}.\n\nIt sells {goods}.",
            f"{firm} was founded in {year}. The firm sells {goods}.",
            f"> {firm} was founded in {year}. They sell {goods}.",
            f"{firm} was founded in {year}.\n\n| Sells |\n|---|\n| {goods} |",
        ]
    )


@pytest.mark.usefixtures("seen")
@pytest.mark.parametrize(("judge", "rounds"), [("rules", 80), ("local", 8)])
def test_what_is_released_passes_again_with_each_sentence_in_its_own_context(judge, rounds):
    drift.configure(judge)
    rng, released = random.Random(20), 0
    for _ in range(rounds):
        firms = list(zip(rng.sample(FIRMS, 3), rng.sample(GOODS, 3), rng.sample(range(1950, 1990), 3), strict=True))
        page = " ".join(f"{firm} was founded in {year}. {firm} sells {goods}." for firm, goods, year in firms)
        wrong = rng.sample(firms, rng.randint(1, 2))
        said = [(*firm[:2], firm[2] + 50 * (firm in wrong)) for firm in firms]
        answer = "\n\n".join([KEEP, *(profile(rng, *firm) for firm in said)])

        def run(text, gate, page=page):
            reports = []
            agent = drift.agent(
                lambda question: drift.evidence(f"{KEEP} {page}") or text, on_report=reports.append, **gate
            )
            return agent(TASK), reports[0]

        left, first = run(answer, {"gate": "edit", "on_block": lambda report: None})
        if left is None:
            continue
        released += any(goods in left for _, goods, _ in firms)
        again = run(left, {})[1]
        assert not [claim.text for claim in again.claims if claim.support in ("missing", "conflicting")], answer
        before = {(claim.text, claim.context) for claim in first.claims}
        assert all((claim.text, claim.context) in before or not claim.context for claim in again.claims), answer
        for firm, goods, year in wrong:
            assert str(year + 50) not in left and goods not in left and firm not in left, answer
    assert released > rounds / 3


def test_a_sentence_that_says_the_same_of_another_name_stands_alone():
    first, cut, *later = (f"In 2025, 40 tonnes were landed at {port}." for port in ("Tarn", "§Orla", "Brede", "Skarn"))
    assert edit(" ".join([first, cut, *later])) == " ".join([first, *later])


@pytest.mark.parametrize(
    ("lead_in", "last", "is_kept"),
    [
        ("Here are some ways to reach Tarn:", "Ride the bus from Brede.", True),
        ("Here are some ways to reach Tarn:", "Then ride the bus from Brede.", False),
        ("Here are the steps to reach Tarn:", "Ride the bus from Brede.", False),
    ],
)
def test_one_of_several_alternatives_is_cut_alone(lead_in, last, is_kept):
    answer = f"{lead_in}\n\n1. Take the train to Tarn.\n2. Board the §9 o'clock ferry.\n3. {last}"
    edited = edit(answer, "How do I reach Tarn?")
    assert (edited is not None) == is_kept
    assert not is_kept or ("ferry" not in edited and "train" in edited and last in edited)


def after_a_cut(following, source):
    @drift.agent(gate="edit")
    def main(question):
        for fact in (KEEP, "Acme owns 14 tugs.", source):
            drift.evidence(fact)
        return f"{KEEP} Acme owns 41 tugs. {following}"

    return main(TASK)


@pytest.mark.usefixtures("seen")
@pytest.mark.parametrize(
    ("following", "source"),
    [
        ("The lighthouse is 27 metres tall.", "The lighthouse is 27 metres tall."),
        ("The old lighthouse stands 27 metres tall.", "Built of granite, the old lighthouse stands 27 metres tall."),
        ("The museum owns 300 maps.", "The museum owns 300 maps."),
        ("A ferry leaves at noon.", "A ferry leaves at noon."),
    ],
)
def test_a_sentence_whose_subject_is_in_its_own_source_stays(following, source):
    assert after_a_cut(following, source) == f"{KEEP} {following}"


@pytest.mark.usefixtures("seen")
@pytest.mark.parametrize(
    ("following", "source"),
    [
        ("The company employs 30 people.", "The company employs 30 people."),
        ("The towing firms employ 30 people.", "The towing firms employ 30 people."),
        ("It employs 30 people.", "It employs 30 people."),
        ("That figure dates from 2019.", "That figure dates from 2019."),
        ("The tugs are painted red.", "The tugs are painted red."),
        ("It is old. The tugs are painted red.", "It is old. The tugs are painted red."),
        ("The shipyard employs 30 people.", "Acme's shipyard employs 30 people."),
        ("The shipyard employs 30 people.", "Its shipyard employs 30 people."),
        ("The shipyard employs 30 people.", {"title": "Acme", "text": "The shipyard employs 30 people."}),
    ],
)
def test_a_source_does_not_save_a_sentence_that_leans_on_the_cut(following, source):
    assert after_a_cut(following, source) == KEEP
