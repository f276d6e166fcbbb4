from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.scorers.extraction import chosen, final_number, last_boxed, visible
from judge.scorers.text_match import exactly, relaxed_tokens, rouge_l, token_f1

WORDS = st.lists(st.sampled_from(["cat", "dog", "sat", "on", "mat"]), max_size=90)


@given(WORDS, WORDS)
def test_rouge_l_is_that_of_the_reference_implementation(answer, reference):
    from rouge_score.rouge_scorer import RougeScorer

    theirs = RougeScorer(["rougeL"]).score(" ".join(reference), " ".join(answer))["rougeL"]
    assert rouge_l(answer, reference) == pytest.approx(theirs.fmeasure)


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        ("  The  Cat! ", "the cat", True),
        ("«Москва».", "москва", True),
        ("ঢাকা।", "ঢাকা", True),
        ("ＡＢＣ", "abc", True),
        ("STRASSE", "Straße", True),
        ("东京。", "东 京", True),
        ("1,000", "1000", True),
        ("काल", "कल", False),
        ("-5", "5", False),
        ("1.5", "15", False),
        ("])", ")]", False),
        ("-$5", "$5", False),
        ("$-5", "-$5", True),
        ("\u20135", "5", False),
        ("-x", "x", False),
        ("-.5", ".5", False),
        ("1,5", "15", False),
        ("2*3", "23", False),
        ("10²", "102", False),
        ("C#", "C", False),
        ("42 days", "42.0 days", True),
        ("1.0.0", "1", False),
    ],
)
def test_relaxed_match(left, right, same):
    assert (relaxed_tokens(left) == relaxed_tokens(right)) is same


def test_overlap_needs_no_spaces():
    assert token_f1(relaxed_tokens("北京大学"), relaxed_tokens("北京")) == pytest.approx(2 / 3)
    assert exactly("e\u0301 ", "é") and not exactly("e", "é")


@pytest.mark.parametrize(
    ("reply", "index"),
    [
        ("B", 1),
        (" (c)", 2),
        ("**Answer:** D", 3),
        ("answer: b", 1),
        ("Answer:\nC", 2),
        ("The answer is A. No, wait: the answer is (B) Rome.", 1),
        ("The answer is A because it is in France", 0),
        ("B. Rome", 1),
        ("Oslo.", 2),
        ("So \\boxed{\\text{D}}", 3),
        ("C) Oslo\nIt is in Norway.", 2),
        ("A city in Italy", None),
        ("The answer is a city", None),
        ("Answer: A or B", None),
        ("Answer: Definitely unclear", None),
        ("A. Paris\nB. Rome\nC. Oslo\nD. Bern", None),
        ("Answer: E", None),
        ("The answer is A or the answer is C", None),
        ("The correct option is C.", 2),
        ("Answer: \\(C\\)", 2),
        ("Answer: $\\mathbf{(C)}$", 2),
        ("\\boxed{\\textbf{(C) }Oslo}", 2),
        ("At first I thought the answer is A, but no.\n\\boxed{C}", 2),
        ("It is in Norway, so option C is correct.", 2),
        ("So it must be **C**.", 2),
        ("I would choose (C).", 2),
        ("<answer>C</answer>", 2),
        ('{"answer": "C"}', 2),
        ("答案是Ｃ。", 2),
        ("答えはCです。", 2),
        ("Die richtige Antwort ist C.", 2),
        ("La réponse correcte est : C", 2),
        ("Vastaus: C", 2),
        ("Answer: C, A is in France", 2),
        ("Answer: C, not A or B", 2),
        ("Answer: C\n\nQuestion: And Italy's?\nAnswer: B", 2),
        ("Answer: C. One wrong answer is B.", 2),
        ("Answer: A (Paris) or C (Oslo)", None),
        ("Answer: A. Paris or possibly C. Oslo", None),
        ("Answer: B\nOn reflection, the answer is B or C.", None),
        ("Antwort: B oder C", None),
        ("答案：B或C", None),
        ("Answer: B or Oslo", None),
        ("Answer: B (Oslo)", None),
        ("Answer: B, C", None),
        ("\\boxed{B} or \\boxed{C}", None),
        ("It is not **C**.", None),
        ("", None),
    ],
)
def test_chosen_option(reply, index):
    assert chosen(reply, list("ABCD"), ["Paris", "Rome", "Oslo", "Bern"]) == index


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("so it is -3", "-3"),
        ("10-3", None),
        ("It costs $1,250.50.", "1250.5"),
        ("The answer is 18 eggs in 2 days", "18"),
        ("The answer is 9 * 2 = 18", "18"),
        ("\\boxed{10{,}000} after 3 tries", "10000"),
        ("উত্তর ১৮", "18"),
        ("答案是18。", "18"),
        ("no idea", None),
        ("18 apples, not 17.", "18"),
        ("#### 3 steps to take\nFirst 9, so she has 18", "18"),
        ("The answer is not 18.", None),
        ("The answer is 18 or more", None),
        ("The answer is 17 or the answer is 18", None),
        ("0x12", None),
        ("#### Step 1: eggs left\n16-7=9, and 9*2=18\n\n#### 18", "18"),
        ("#### 1. Eggs\nShe has 18 left.", "18"),
        ("#### 17\nNo, one more.\n#### 18", "18"),
        ("The answer is 18.\n\nQ: Ann has 2 cats and gets 2. How many?\nA: The answer is 4.", "18"),
        ("Question: 9 eggs at $2?\nAnswer: 18", "18"),
        ("The answer is 18 (9 * 2 = 18, from 16 - 7 = 9).", "18"),
        ("Answer: 9 eggs * $2 = $18", "18"),
        ("\\boxed{18}\nThis answer is 2 more than before.", "18"),
        ("\\boxed{17}\nOh wait. The answer is 18.", "18"),
        ("She makes **$18** in 2 days.", "18"),
        ("**Final Answer:**\n\\[\n\\boxed{\\$18}\n\\]", "18"),
        ('{"steps": 3, "answer": "18", "confidence": 1}', "18"),
        ("\\boxed{\\frac{3}{4}}", "3/4"),
        ("\\boxed{-\\dfrac34}", "-3/4"),
        ("The answer is 2 1/2 cups", "5/2"),
        ("It is 2½.", "5/2"),
        ("\\boxed{9\\,500}", "9500"),
        ("Le total est de 9 500 euros.", "9500"),
        ("It is 9.500", "9.5"),
        ("Antwort: 1.234.567,5", "1234567.5"),
        ("Ответ: 2,5 кг за 3 дня", "2.5"),
        ("উত্তর: ১,০০,০০০", "100000"),
        ("答案是7万元，共3年。", "70000"),
        ("答えは１８です。3日かかります。", "18"),
        ("The answer is $1.5 million.", "1500000"),
        ("The area is \\boxed{18 \\text{ m}^2}", "18"),
        ("The area is 18 cm^2.", "18"),
        ("It is 18 m².", "18"),
        ("The answer is \u201318", "-18"),
        ("\\boxed{-\\$18}", "-18"),
        ("The answer is negative 18", "-18"),
        ("The answer is 18 dollars, or 1800 cents.", "18"),
        ("The answer is 0.5 or 1/2", "1/2"),
        ("The answer is 18 or 19.", None),
        ("The answer is 18 eggs or maybe 19 eggs", None),
        ("Es sind 17 oder 18.", None),
        ("答案是18或19", None),
        ("It is between 17 and 18.", None),
        ("\\boxed{17} or \\boxed{18}", None),
        ("\\boxed{18, 19}", None),
        ("\\boxed{18 \\text{ or } 19}", None),
        ("\\boxed{3\\sqrt{2}}", None),
        ("\\boxed{\\sqrt{3}}", None),
        ("\\boxed{3^2}", None),
        ("\\boxed{3\\pi}", None),
        ("\\boxed{3x}", None),
        ("\\boxed{x + 3}", None),
        ("\\boxed{\\frac{3}{x}}", None),
        ("\\boxed{\\frac{x}{3}}", None),
        ("\\boxed{52_8}", None),
        ("The answer is 3 + 4.", None),
        ("The answer is 3:45", None),
        ("#### 3 \\times 10^5", None),
    ],
)
def test_final_number(reply, number):
    assert final_number(reply) == (number and Fraction(number))


def test_boxes_and_thinking():
    assert last_boxed("\\boxed{1} \\boxed{\\frac{1}{\\{2\\}}}") == "\\frac{1}{\\{2\\}}"
    assert last_boxed("\\boxed{1} \\boxed{\\frac{1") is None
    assert visible("<think>\\boxed{1}</think>\n2") == "2"
    assert visible("<think>the answer is 1") == ""
