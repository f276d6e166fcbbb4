import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.scorers.citations import claims_of
from judge.scorers.segmentation import sentences, split_steps


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("Step 1: a.\n\nmore\nStep 2: b", ["Step 1: a.\n\nmore", "Step 2: b"]),
        (
            "Here goes:\n### Step 1\na\n### Step 2\nb",
            ["Here goes:\n### Step 1\na", "### Step 2\nb"],
        ),
        ("a\nb\n\nc", ["a\nb", "c"]),
        ("a\r\n\r\nb", ["a", "b"]),
        ("3 * 3 = 9\n9 * 60 = 540\n#### 540", ["3 * 3 = 9", "9 * 60 = 540", "#### 540"]),
        ("It is 2.5 m. So it is 5. Done.", ["It is 2.5 m.", "So it is 5.", "Done."]),
        ("We get:\n\n$$\nx\n\n= 1\n$$\n\nDone.", ["We get:\n$$\nx\n\n= 1\n$$", "Done."]),
        ("Run\n```\na\n\nb\n```", ["Run", "```\na\n\nb\n```"]),
        ("  \n", []),
    ],
)
def test_steps(text, steps):
    assert split_steps(text) == steps


def test_a_named_split_does_not_fall_back():
    assert split_steps("a\nb", "paragraphs") == ["a\nb"]
    assert split_steps("A b. C d.\nE f.", "lines") == ["A b. C d.", "E f."]


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. J. Smith lives in the U.S. with cats, e.g. Tom.", "He is 40."],
        ["It is tall.[1][2]", "It is old [3].", "Is it? [1]", "yes."],
        ['She said "Go."', "He went."],
        ["1. Boil the water.", "Wait."],
        ["It boils at 100 °C.", "Ice melts."],
        ["它很高。", "它很老。"],
        ["Am 3. Oktober ist Ruhetag [1].", "Im 19. Jahrhundert war es z. B. Montag.", "Ja."],
        ["La Sra. García vino.", "Él no."],
        ["А. С. Пушкин родился в 1799 г. в Москве.", "Он поэт."],
        ["他说「好。」【1】", "它很老。"],
        ["یہ اونچا ہے۔", "یہ پرانا ہے۔"],
        ["See No. 5 first.", "Call `a. B` next."],
    ],
)
def test_sentences(parts):
    assert sentences(" ".join(parts)) == parts


@given(st.text("aS tep1.:!?\n#*[]`$\\"), st.sampled_from(["auto", "lines", "sentences"]))
def test_no_character_is_lost_or_moved(text, split):
    assert "".join("".join(split_steps(text, split)).split()) == "".join(text.split())


def test_citation_marks():
    claims = claims_of("## Title\nA [1][2]. B [1, 3-4][1].\n[5]\nUse `rows[0]` here.\n---")
    assert [(claim.text, claim.cited) for claim in claims] == [
        ("A.", (1, 2)),
        ("B.", (1, 3, 4, 5)),
        ("Use `rows[0]` here.", ()),
    ]


@pytest.mark.parametrize(
    ("answer", "cited"),
    [
        ("Open 9 to 5【1】.", [(1,)]),
        ("九点开门。［１，２］五点关门【3†source】。", [(1, 2), (3,)]),
        ("Open.[^1] Shut [[2]](https://a.example/b). Late [Source 3; 4].", [(1,), (2,), (3, 4)]),
        ("Use ``rows[9]`` for it [1].", [(1,)]),
        ("It is \\(x[9]\\) or $\\sqrt[3]{2}$ [1].", [(1,)]),
        ("Run this [1]:\n~~~\nrows[9]\n\nrows[8]\n~~~\nDone [2].", [(1,), (2,)]),
        ("Run this [1]:\n```python\nrows[9]", [(1,)]),
    ],
)
def test_citations_in_other_scripts_and_beside_code(answer, cited):
    assert [claim.cited for claim in claims_of(answer)] == cited
