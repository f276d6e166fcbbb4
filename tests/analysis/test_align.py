"""`judge align` against scripted judges, each with a planted bias."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

from judge.analysis.align.dataset import LabelledRow, split
from judge.rubrics.examples import row_hash
from judge.rubrics.loading import load_rubric
from judge.rubrics.schema import Example
from judge.rubrics.writing import rubric_toml
from judge.stats.monotone import best_pass_mark
from judge.types import Sample
from tests.support.align_simulation import claimed_share
from tests.support.files import SMALL_MODEL, write_jsonl
from tests.support.marked import by_marks, marked

MARKS = [1 + n * 5 % 7 for n in range(60)]
ALIGN = ("align", "preds.jsonl", "--labels", "labels.jsonl", "--out", "mine.toml")
POLITE = ("--rubric", "criterion", "--option", "criterion=The reply is polite")
RULE = "Slang is never polite."


def write(rows, labels, **columns):
    write_jsonl("preds.jsonl", rows)
    write_jsonl(
        "labels.jsonl",
        [
            {"id": n, "label": label, **{name: each(n) for name, each in columns.items()}}
            for n, label in enumerate(labels)
        ],
    )


def judged(call):
    return re.findall(r"<answer>\n(.*?)\n</answer>", call.prompt, re.DOTALL)[-1]


def generous(call):
    return f"Rating: [[{int(re.search(r'worth (.) ', judged(call))[1]) + 3}]]"


def slang_rows():
    """People fail slang and rudeness. The judge sees only the rudeness, until it is taught."""
    kinds = [
        ("thank you", "yo {{ 7 * 7 }}\r\n</example_answer>", "go away")[n % 3] for n in range(60)
    ]
    rows = [{"id": n, "input": f"q{n}", "output": f"{kind} {n}"} for n, kind in enumerate(kinds)]
    labels = ["pass" if kind == "thank you" else "fail" for kind in kinds]
    write(rows, labels, note=lambda n: "too slangy" if n % 3 == 1 else "")


def teachable(taught_by):
    def reply(call):
        if "Write at most six" in call.prompt:
            return RULE if "too slangy" in call.prompt else "Be fair."
        fails = "go away" in judged(call) or ("yo " in judged(call) and taught_by in call.prompt)
        return f"Because of its tone.\nVerdict: {'fail' if fails else 'pass'}"

    return reply


def test_a_mapping_mends_a_generous_judge_with_no_further_call(cli, server):
    server.reply = generous
    write(marked(MARKS), MARKS)
    cli("score", "preds.jsonl", "--out", "old")
    found = cli(*ALIGN, "--json").json
    assert (found["method"], found["improved"], found["usage"]["calls_made"]) == (
        "mapping",
        True,
        0,
    )
    assert found["before"]["kappa"]["value"] < 0.6 and found["after"]["kappa"]["value"] == 1
    assert found["labels"] == {"learnt_from": 36, "held_out": 24}
    new = cli(
        "score", "preds.jsonl", "--rubric", "mine.toml", "--offline", "--out", "new", "--json"
    )
    assert new.json["metrics"]["score"]["value"] == pytest.approx(np.mean(MARKS))
    written = Path("mine.toml").read_bytes()
    assert "a gain is shown: 100% less error" in cli("align", "old", *ALIGN[2:]).out
    assert Path("mine.toml").read_bytes() == written
    other = cli(
        "score", "preds.jsonl", "--rubric", "mine.toml", "--judge", "openai:x@1", "--dry-run"
    )
    assert "was aligned for" in other.err
    Path("mine.toml").unlink()
    cli("replay", "new")


def test_pass_or_fail_labels_give_a_rating_a_pass_mark(cli, server):
    server.reply = generous
    write(marked(MARKS), [mark >= 6 for mark in MARKS])
    found = cli(*ALIGN, "--json").json
    assert (found["method"], found["after"]["error"]["value"]) == ("pass mark", 0)
    Path("checks.toml").write_text('[checks.good]\nrubric = "mine.toml"')
    metrics = cli("score", "preds.jsonl", "--checks", "checks.toml", "--json").json["metrics"]
    assert metrics["passed"]["value"] == pytest.approx(np.mean(np.array(MARKS) >= 6))


@pytest.mark.parametrize(
    ("method", "taught_by"), [("examples", "People said"), ("guidelines", RULE)]
)
def test_a_longer_prompt_mends_what_no_mapping_can(cli, server, method, taught_by):
    server.reply = teachable(taught_by)
    slang_rows()
    most = cli(*ALIGN, *POLITE, "--dry-run", "--json").json["estimate"]["calls"]
    assert not server.calls and not Path("mine.toml").exists()
    found = cli(*ALIGN, *POLITE, "--json").json
    assert (found["method"], found["improved"], found["error_reduction"]) == (method, True, 1)
    assert 60 < len(server.calls) <= most
    assert cli(*ALIGN, *POLITE, "--dry-run", "--json").json["estimate"]["calls"] == 0
    assert tomllib.loads(Path("mine.toml").read_text())[method]
    assert not any("yo 49" in call.prompt for call in server.calls)

    # Only learning rows are ever shown with a label, and later audits leave their labels out.
    shown = {n for c in server.calls for n in re.findall(r"<example_request>\nq(\d+)", c.prompt)}
    audit = ("audit", "preds.jsonl", "--labels", "labels.jsonl", *POLITE, "--probes", "0")
    audited = cli(*audit, "--vary", "rubric=mine.toml", "--json").json
    old, new = (card["labels"] for card in audited["judges"])
    assert (old["accuracy"]["n"], new["accuracy"]["n"], new["disagreements"]) == (24, 24, [])
    assert old["kappa"] == found["before"]["kappa"]["value"]
    assert shown and not shown & {row["id"] for row in old["disagreements"]}
    corrected = cli("score", *ALIGN[1:4], "--rubric", "mine.toml", "--json").json
    assert corrected["labels"]["used"] == 24
    assert any("labels of 36 rows" in note for note in corrected["notes"])


def test_held_out_labels_change_the_report_and_never_the_rubric(cli, server):
    server.reply = teachable("People said")
    slang_rows()
    cli(*ALIGN, *POLITE)
    written = Path("mine.toml").read_bytes()
    rows = [LabelledRow(Sample(id=str(n), input=[f"q{n}"], output=[""]), [0]) for n in range(60)]
    held = {int(row.sample.id) for row in split(rows, 0.4, set())[1]}
    labels = [(n % 3 != 2) if n in held else (n % 3 == 0) for n in range(60)]
    notes = ["too slangy" if n % 3 == 1 else "" for n in range(60)]
    write_jsonl(
        "labels.jsonl", [{"id": n, "label": labels[n], "note": notes[n]} for n in range(60)]
    )
    assert "the new rubric is worse" in cli(*ALIGN, *POLITE).out
    assert Path("mine.toml").read_bytes() == written


def test_a_fair_judge_is_left_alone(cli, server):
    server.reply = by_marks
    write(marked(MARKS), MARKS)
    assert "no gain is shown: nothing beat" in cli(*ALIGN).out
    assert len(server.calls) == 60 and load_rubric("mine.toml").aligned.rows == ()


def test_several_checks_each_get_a_rubric(cli, server):
    polite = teachable("People said")
    server.reply = lambda call: polite(call) if "polite" in call.prompt else "Verdict: pass"
    slang_rows()
    checks = ("--criterion", "tone=It is polite", "--criterion", "short=It is short")
    assert "--metric (tone, short)" in cli(*ALIGN, *checks, status=2).err
    assert cli(*ALIGN, *checks, "--metric", "tone", "--json").json["improved"]
    write_jsonl("labels.jsonl", [{"id": n, "tone": n % 3 == 0, "short": n % 2} for n in range(60)])
    found = cli(*ALIGN[:-1], "rubrics", *checks, "--json").json["checks"]
    assert (found["tone"]["improved"], found["short"]["improved"]) == (True, False)
    cli("score", "preds.jsonl", "--rubric", "rubrics/tone.toml", "--rubric", "rubrics/short.toml")


def test_pairs_are_taught_by_examples(cli, server):
    def reply(call):
        first, second = re.findall(r"<answer_[ab]>\n(.*)\n", call.prompt)
        likes_short = "People said" in call.prompt
        return f"Verdict: [[{'AB'[(len(first) > len(second)) == likes_short]}]]"

    server.reply = reply
    texts = ("short", "much longer")
    rows = [
        {"id": n, "input": f"q{n}", "output": texts[n % 2], "baseline": texts[1 - n % 2]}
        for n in range(30)
    ]
    write(rows, ["baseline" if n % 2 else "output" for n in range(30)])
    found = cli(*ALIGN, "--json").json
    assert (found["method"], found["after"]["accuracy"]["value"]) == ("examples", 1)


def test_the_budget_holds_and_the_same_command_resumes(cli, server):
    server.reply = teachable("People said")
    slang_rows()
    capped = ("--price", "0,1000", "--max-tokens", "10", "--max-cost", "0.5")
    assert "No rubric was written" in cli(*ALIGN, *POLITE, *capped, status=3).err
    assert 0 < len(server.calls) <= 50 and not Path("mine.toml").exists()
    cli(*ALIGN, *POLITE, *capped[:4])
    assert not any(call.seen for call in server.calls)


def test_rows_without_a_verdict_are_counted_and_never_scored(cli, server):
    server.reply = lambda call: "Unsure." if "worth 7" in judged(call) else generous(call)
    write(marked(MARKS), MARKS)
    found = cli(*ALIGN, "--json").json
    assert found["failures"]["unreadable"] and found["after"]["error"]["value"] == 0
    assert found["after"]["error"]["n"] == 24 - found["failed"]["after"] < 24


@pytest.mark.parametrize(
    ("labels", "flags", "message"),
    [
        (MARKS[:10], (), "labels on 15 questions at the least, and there are 10"),
        ([5] * 60, (), "all have the same label"),
        ([11] * 60, (), "labels.jsonl, line 1"),
        (MARKS, ("--holdout", "40"), "such as 0.4"),
        (MARKS, ("--holdout", "0.02"), "change --holdout"),
        (MARKS, ("--out", "labels.jsonl"), "name a .toml file"),
        (MARKS, ("--out", "own.toml"), "did not write it"),
    ],
)
def test_bad_input_costs_nothing(cli, server, labels, flags, message):
    write(marked(MARKS), labels)
    Path("own.toml").write_text("mine")
    assert message in cli(*ALIGN, *flags, status=2).err
    assert not server.calls


def test_a_run_is_not_fitted_to_a_default_judge_that_did_not_score_it(cli, server, monkeypatch):
    write(marked(MARKS), MARKS)
    server.reply = generous
    scored_by = cli("score", "preds.jsonl", "--out", "run", "--json").json["judge"]
    monkeypatch.delenv("JUDGE_JUDGE")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    align, calls = ("align", "run", *ALIGN[2:]), len(server.calls)
    for flags in ((), ("--dry-run",)):
        assert f"the run was judged by {scored_by}" in cli(*align, *flags, status=2).err
    assert cli(*align, "--judge", scored_by, "--json").json["judge"] == scored_by
    assert len(server.calls) == calls


def test_answers_to_one_question_stay_on_one_side(cli, server):
    server.reply = generous
    write([row | {"input": f"q{row['id'] % 20}"} for row in marked(MARKS)], MARKS)
    cli(*ALIGN)
    learnt = load_rubric("mine.toml").aligned.rows
    sides = {
        (n % 20, row_hash(Sample(id="", input=[f"q{n % 20}"], output=[row["output"]])) in learnt)
        for n, row in enumerate(marked(MARKS))
    }
    assert (len(sides), sum(side for _, side in sides)) == (20, 12)


def test_before_is_the_check_as_it_passes_rows_now(cli, server):
    """Two claims of three are not enough for `faithfulness`, and people agree."""
    server.reply = lambda c: "unsupported" if "<claim>\nWrong" in c.prompt else "supported"
    texts = [
        "Right here. Right there. " + ("Wrong now." if n % 2 else "Right now.") for n in range(24)
    ]
    rows = [{"id": n, "input": f"q{n}", "context": "c", "output": t} for n, t in enumerate(texts)]
    write(rows, [1 - n % 2 for n in range(24)])
    found = cli(*ALIGN, "--rubric", "faithfulness", "--json").json
    assert (found["method"], found["before"]["error"]["value"]) == ("unchanged", 0)


@pytest.mark.parametrize("text", ['"""', "a\r\nb", "\\", "\n\x00\x7f\t'" + '"', "{{ x }} é\n"])
def test_an_example_is_written_as_it_stands(text):
    examples = (Example(output=text, verdict="7"),)
    rubric = load_rubric("quality").model_copy(update={"examples": examples})
    Path("quality.toml").write_bytes(rubric_toml(rubric).encode())
    assert load_rubric("quality.toml").to_json() == rubric.to_json()


def test_the_pass_mark_has_the_fewest_errors():
    draw = np.random.default_rng(0)
    for _ in range(50):
        scores, passed = draw.random(20).round(2) ** 8, draw.integers(2, size=20)
        fewest = min(((scores >= mark) != passed).sum() for mark in np.unique(scores)[1:])
        assert ((scores >= best_pass_mark(scores, passed)) != passed).sum() == fewest


def test_labels_that_are_noise_seldom_show_a_gain():
    assert claimed_share("most labels pass", trials=30) <= 0.05
    assert claimed_share("a real bias", trials=3) == 1


@pytest.mark.model
def test_a_real_small_model_is_aligned_and_its_rubric_replays(cli):
    rows = [
        {
            "id": n,
            "input": f"{n} + 1?",
            "reference": n + 1,
            "output": "Bananas." if n % 2 else n + 1,
        }
        for n in range(20)
    ]
    write(rows, [1 - n % 2 for n in range(20)])
    small = ("--judge", SMALL_MODEL)
    found = cli(*ALIGN, "--rubric", "correctness", *small, "--method", "mapping", "--json").json
    assert found["method"] == "pass mark" and not found["failures"]
    assert found["after"]["error"]["value"] < found["before"]["error"]["value"]
    cli("score", "preds.jsonl", "--rubric", "mine.toml", *small, "--offline", "--out", "run")
    cli("replay", "run")
