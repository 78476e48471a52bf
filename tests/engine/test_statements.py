import pytest

from drift_otel.engine.claims import question, statements


def claims(text):
    return [statement.text for statement in statements.read(text).statements]


@pytest.mark.parametrize(
    "text",
    [
        "Great question!",
        "Let me look that up.",
        "I searched the city archive.",
        "Let me know if you need more.",
        "I could not find the opening date.",
        "The results do not mention its architect.",
        "Consult a doctor before you take it.",
        "The second source repeats the same information.",
        "Please provide the name of the town.",
        "Who built it?",
        "<think>It was probably Ilse Varga.</think>",
        "<tool_result>Ilse Varga built it.</tool_result>",
        "```python\nprint('Ilse Varga built it')\n```",
    ],
)
def test_talk_is_not_a_claim(text):
    assert claims(text) == []


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("Based on the search results, the dam holds 40 megalitres.", "The dam holds 40 megalitres."),
        ("Passage 1 and passage 2 both state that the dam leaks.", "The dam leaks."),
        ("The dam leaks (passage 2).", "The dam leaks."),
        ("The dam leaks [3].", "The dam leaks."),
        ("It is clear that the dam leaks.", "The dam leaks."),
        ("I could not find the date, but Ilse Varga built the dam.", "Ilse Varga built the dam."),
    ],
)
def test_a_claim_is_taken_without_its_wrapping(text, claim):
    assert claims(text) == [claim]


@pytest.mark.parametrize(
    ("text", "second"),
    [
        ("Ilse Varga was an engineer. She built the dam.", "Ilse Varga built the dam."),
        ("The Tarn Bay ferry was launched in 1931. It sank in 1950.", "The Tarn Bay ferry sank in 1950."),
        ("Ilse Varga was an engineer. Her dam still stands.", "Ilse Varga's dam still stands."),
    ],
)
def test_a_pronoun_takes_the_whole_subject_before_it(text, second):
    assert claims(text)[1] == second


def test_a_bare_list_item_is_joined_to_its_opening():
    assert claims("Here are the towns that the ferry served:\n- Tarn\n- Old Skerry") == [
        "The towns that the ferry served: Tarn",
        "The towns that the ferry served: Old Skerry",
    ]


def test_a_state_code_can_end_a_sentence():
    assert claims("The mill is in Fresno, CA. Work began ca. 1900.") == [
        "The mill is in Fresno, CA.",
        "Work began ca. 1900.",
    ]


def test_a_table_row_is_a_claim_with_its_headings():
    assert claims("| Town | People |\n|---|---|\n| Tarn | 4,100 |") == ["Town: Tarn; People: 4,100"]


@pytest.mark.parametrize(
    "text", ["<answer> 1931 </answer>", r"So \boxed{1931}", r"\boxed{\text{1931}}", "FINAL ANSWER: 1931"]
)
def test_a_marked_answer_is_found(text):
    assert statements.read(text).marked == "1931"


@pytest.mark.parametrize(
    ("asked", "answer", "joined"),
    [
        ("Who built the dam?", "Ilse Varga", "Ilse Varga built the dam."),
        ("When was the ferry launched?", "1931", "The ferry was launched in 1931."),
        ("The mill stands on which river?", "the Sorrel", "The mill stands on the Sorrel."),
        ("Which came first, the dam or the mill?", "The mill", "The mill came first."),
        ("大坝是谁设计的？", "林岚", "大坝是林岚设计的。"),
    ],
)
def test_a_bare_answer_is_joined_to_its_question(asked, answer, joined):
    assert question.join(asked, answer) == joined


def test_each_condition_of_the_question_is_a_claim():
    asked = "Which town founded in 1840 has a dry dock and exports slate?"
    assert question.constraints(asked, "Tarn")[0] == "Tarn was founded in 1840."
    assert question.constraints("Which firm was formed in 1920 and is run by monks?", "Orla") == [
        "Orla was formed in 1920.",
        "Orla is run by monks.",
    ]


def test_a_yes_stands_for_a_sentence():
    assert question.affirmed("Are both Tarn and Old Skerry ports? Yes.") == "Tarn and Old Skerry are both ports."


def test_it_is_not_the_person_who_did_something_to_it():
    assert claims("Ilse Varga founded Orla Mills. It employs 90 people.")[1] == "It employs 90 people."


@pytest.mark.parametrize(
    ("text", "bare"),
    [("Orla Mills.", True), ("90 looms", True), ("She built two dams.", False), ("Orla employs 90.", False)],
)
def test_a_short_sentence_is_not_a_bare_answer(text, bare):
    assert statements.is_bare(text) == bare
