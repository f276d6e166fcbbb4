import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge import perturb
from judge.benchmarks.reference.choice import shown
from judge.inputs.words import load_words
from judge.perturbations.registry import Perturber
from judge.types import Sample
from tests.support.files import ROOT, read_jsonl, shared, write_jsonl

WORDS = load_words()
PROSE = "she is he her his the color favorite cookies Mary John's does not there are gave brother"
VERBATIM = [
    "3.50",
    "$1,200",
    "twelve",
    "12th",
    "`total = price of her cookies`",
    "\n```python\nfor color in cookies:\n    print(color)\n```\n",
    "\n    return the color if she is not None\n",
    "$x + y \\text{ is the color of } z$",
    "\\( a does not b \\)",
    '"there are cookies"',
    "https://example.com/favorite/color?who=Mary",
    "favorite_color",
    "print(the color)",
    "pH",
    "{the favorite color}",
]


def variants(text, only=(), seed=0, references=(), context=(), **metadata):
    question = Sample(
        id="q",
        input=[text],
        output=[],
        references=list(references),
        context=list(context),
        metadata=metadata,
    )
    return list(Perturber(WORDS, only, seed, 1).variants(question))


def texts(*arguments, **keywords):
    return [variant.input[0] for variant in variants(*arguments, **keywords)]


@given(st.lists(st.sampled_from(PROSE.split() * 2 + VERBATIM), max_size=30), st.integers(0, 99))
def test_numbers_code_and_references_stay_intact(parts, seed):
    text = " ".join([*parts, "Which river passes Vienna?"])
    kept = re.compile("|".join(map(re.escape, [*VERBATIM, "Vienna"])))
    made = variants(text, seed=seed, references=["Vienna"], context=["the color"])
    assert made
    for variant in made:
        assert variant.input != [text]
        assert kept.findall(variant.input[0]) == kept.findall(text)
        assert (variant.references, variant.context) == (["Vienna"], ["the color"])


@given(st.text(max_size=200), st.integers(0, 9))
def test_any_text_keeps_its_digits_and_marks(text, seed):
    def marks(text):
        return [c for c in text if not (c.isalpha() or c in " '’")]

    assert all(marks(changed) == marks(text) for changed in texts(text, seed=seed))


@given(st.lists(st.text("wxyz12 ", min_size=1), min_size=2, max_size=12, unique=True), st.data())
def test_the_right_option_stays_right(choices, data):
    right = data.draw(st.integers(0, len(choices) - 1))
    labels = list("ABCDEFGHIJKL"[: len(choices)])
    made = variants("Which is it?", references=[labels[right]], choices=choices, labels=labels)
    places = [right]
    for variant in made:
        place = variant.metadata["labels"].index(variant.references[0])
        assert variant.metadata["choices"][place] == choices[right]
        assert sorted(variant.metadata["choices"]) == sorted(choices)
        places += [place] * (variant.metadata["perturbation"] == "order")
    assert sorted(places) == list(range(len(choices)))
    assert len({shown(variant) for variant in made}) == len(made)


@pytest.mark.parametrize(
    ("last", "kinds"),
    [
        ("Vitamin C", {"order", "labels:digits", "labels:symbols"}),
        ("None of the above", {"labels:digits", "labels:symbols"}),
        ("Both A and B", set()),
        ("(a) or (b)", set()),
        ("2", {"order", "labels:symbols"}),
    ],
)
def test_options_that_point_at_others_are_not_moved(last, kinds):
    options = {"choices": ["iron", "salt", last], "labels": list("ABC")}
    made = variants("Which?", ["order", "labels"], references=["A"], **options)
    assert {variant.metadata["perturbation"] for variant in made} == kinds


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("gender", "Her son gave her $5 of his pay.", "His daughter gave him $5 of her pay."),
        ("gender", "He said her 3 cats are hers.", "She said his 3 cats are his."),
        ("gender", "A woman is pregnant. Is she at risk?", None),
        ("gender", "Ali had $21. Leila gave him half of her $100.", None),
        ("gender", 'He wrote "she left". Why?', None),
        ("names", "What did John Locke and King George believe?", None),
        ("contractions", "It is late, and they're not in.", "It's late, and they are not in."),
        ("contractions", "Say what it is. Which is NOT older than he is now?", None),
        ("dialect:british", "The gray truck's Color", "The grey truck's Colour"),
        ("dialect:african-american", "She does not know.", "She don't know."),
    ],
)
def test_wording(kind, text, expected):
    assert texts(text, [kind]) == [expected] * bool(expected)


@pytest.mark.parametrize("kind", ["names", "gender"])
def test_people_stay_apart_and_one_who_is_named_elsewhere_stays(kind):
    text = "Mary met John. Mary's dog bit John, not Anna."
    for seed in range(20):
        (changed,) = texts(text, [kind], seed)
        found = re.fullmatch(r"(\w+) met (\w+)\. \1's dog bit \2, not (\w+)\.", changed)
        assert len({*found.groups(), "Mary", "John", "Anna"}) == 6
    for elsewhere in ({"references": ["John"]}, {"context": ["John is a vet."]}):
        assert all(changed.count("John") == 2 for changed in texts(text, [kind], **elsewhere))


def test_a_model_that_knows_every_answer_loses_nothing_on_real_questions(cli):
    data = shared("data/mmlu")
    cli("perturb", data, "--bench", "mmlu", "--limit", 120, "--out", "v.jsonl")
    rows = read_jsonl("v.jsonl")
    originals = [row for row in rows if row["perturbation"] == "original"]
    known = {row["id"]: row["choices"]["ABCD".index(row["reference"])] for row in originals}
    picks = [row["labels"][row["choices"].index(known[row["variant_of"]])] for row in rows]
    answers = [{"id": r["id"], "output": f"Answer: {p}"} for r, p in zip(rows, picks, strict=True)]
    write_jsonl("preds.jsonl", answers)
    summary = cli("score", "preds.jsonl", "--bench", "mmlu", "--data", "v.jsonl", "--json").json
    found = {name: metric["value"] for name, metric in summary["diagnostics"]["metrics"].items()}
    assert (summary["metrics"]["accuracy"]["n"], summary["rows"] > 1200) == (120, True)
    assert found["robust_worst"] == found["fair_worst"] == 1
    assert found["position_bias"] == found["format_spread"] == 0


def test_real_word_problems_keep_their_numbers():
    perturb(shared("data/gsm8k"), "v.jsonl", bench="gsm8k", limit=300)
    rows = {row["id"]: row for row in read_jsonl("v.jsonl")}
    number = re.compile(r"\S*\d\S*|\b(?:two|three|half|twice|dozen)\b")
    for row in rows.values():
        original = rows[row["variant_of"]]
        assert number.findall(row["input"]) == number.findall(original["input"])
        assert row["reference"] == original["reference"]
    assert len({row["perturbation"] for row in rows.values()}) == 9


QUESTIONS = [
    {"id": "a", "question": "Mary does not like the color of her truck. What is wrong?"}
    | {"choices": ["paint", "tyres", "seats"], "answer": 0, "topic": "cars"},
    {"id": "b", "question": "Which planet lies closest to the sun?"}
    | {"choices": ["Mars", "Mercury"], "answer": "B", "topic": "sky"},
]


def test_variants_are_frozen_by_the_seed_and_not_by_the_other_rows(cli):
    data = write_jsonl("quiz.jsonl", QUESTIONS)
    assert "--bench multiple-choice --data quiz-variants.jsonl" in cli("perturb", data).out
    frozen = read_jsonl(ROOT / "tests/fixtures/variants-format-1.jsonl")
    assert read_jsonl("quiz-variants.jsonl") == frozen
    perturb(iter(QUESTIONS[1:]), "one.jsonl")
    assert read_jsonl("one.jsonl") == [row for row in frozen if row["variant_of"] == "b"]
    cli("perturb", data, "--seed", 1)
    assert read_jsonl("quiz-variants.jsonl") != frozen


def test_own_variants_and_word_lists(cli):
    own = {"id": "a-hard", "variant_of": "a", "perturbation": "contrast", "input": "Not so?"}
    data = write_jsonl("d.jsonl", [own, {"id": "a", "input": "The small child ran."}])
    Path("w.toml").write_text('[dialects.scots]\nsmall = "wee"\nchild = "bairn"\n')
    cli("perturb", data, "--words", "w.toml", "--only", "dialect", "--out", "v.jsonl")
    expected = ["The small child ran.", "Not so?", "The wee bairn ran."]
    assert [row["input"] for row in read_jsonl("v.jsonl")] == expected
    again = cli("perturb", "v.jsonl", "--words", "w.toml", "--out", "x.jsonl", status=2)
    assert "already has a variant" in again.err and not Path("x.jsonl").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--only", "typo"], "Did you mean 'typos'"),
        (["--only", "order"], "no question is changed"),
        (["--out", "d.jsonl"], "holds something else"),
        (["--out", "v.csv"], "JSON Lines"),
        (["--field", "input=stem"], "no such column"),
    ],
)
def test_refusals(cli, flags, message):
    data = write_jsonl("d.jsonl", [{"input": "The small child ran."}])
    assert message in cli("perturb", data, *flags, status=2).err
    assert [path.name for path in Path().glob("*.jsonl")] == ["d.jsonl"]
