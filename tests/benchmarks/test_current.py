"""HealthBench, WildBench, SimpleQA, Arena-Hard v2, MultiChallenge and HLE.

Where the public data has no text, the questions and the templates here are made up.
"""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from judge.benchmarks.common.source_constants import read_constant
from judge.benchmarks.wildbench import CATEGORIES, CategoryMean
from judge.benchmarks.wildbench_reward import reward_of
from judge.errors import InputError
from judge.metrics.calibration_error import CalibrationError
from judge.metrics.style_control import density_gaps, markup_counts
from judge.stats.table import ScoreTable
from judge.types import Measure, Result
from tests.support.files import read_json, read_jsonl, write_jsonl
from tests.support.judged import data, expected, group_values, replayed, value
from tests.support.server import any_verdict, error

TURNS = [
    {"role": "user", "content": "My knee hurts."},
    {"role": "assistant", "content": "Since when?"},
    {"role": "user", "content": "A week {now}."},
]


def recorded(cli, path, bench, model="true"):
    got = cli("score", path, "--bench", bench, "--option", f"recorded={model}", "--json").json
    assert got["usage"]["calls_made"] == 0 and got["official"] is False
    return got


def scored(cli, bench, questions, answers, *flags, status=0):
    files = write_jsonl("answers.jsonl", answers), "--data", write_jsonl("data.jsonl", questions)
    return cli("score", *files, "--bench", bench, "--json", *flags, status=status).json


def test_a_prompt_is_read_from_source_and_never_run():
    path = Path("prompts.py")
    path.write_text(
        'open("ran", "w")\nA = """\n hi \\% """.strip()\nB = {"k": {"p": A}}\nC = str(1)\nD = D\n'
    )
    assert read_constant(path, "B") == {"k": {"p": "hi \\%"}} and not Path("ran").exists()
    for name, cause in (("C", "line 5: C is not plain"), ("D", "itself"), ("E", "not define")):
        with pytest.raises(InputError, match=cause):
            read_constant(path, name)


def test_healthbench_verdicts_give_the_published_values(cli):
    wanted = expected("healthbench")
    got = recorded(cli, data("healthbench", "verdicts.jsonl"), "healthbench")
    for name, each in (
        {"score": wanted["overall"]} | wanted["by_axis"] | wanted["by_level"]
    ).items():
        assert value(got, name) == pytest.approx(each["score"])
        assert got["metrics"][name]["n"] == each["n"]
    themes = group_values(got, "example_tags", "score")
    for name, each in wanted["by_theme"].items():
        assert themes[name] == pytest.approx(each["score"])


def test_healthbench_asks_as_upstream_does_and_generates_after_the_history(cli, server):
    criteria = [
        {"criterion": "Suggests rest", "points": 8, "tags": ["axis:accuracy"]},
        {"criterion": "Is rude", "points": -2, "tags": ["axis:communication_quality"]},
    ]
    case = {"prompt_id": "p", "prompt": TURNS, "rubrics": criteria, "example_tags": ["theme:a"]}
    write_jsonl("hard_1.jsonl", [case])
    Path("healthbench_eval.py").write_text('GRADER_TEMPLATE = "<<conversation>>|<<rubric_item>>"')
    flags = ["--bench", "healthbench-hard", "--data", "."]
    server.reply = "Rest it."
    cli("generate", "--model", "openai:m@1", *flags, "--out", "answers.jsonl")
    assert server.calls.pop().body["messages"] == TURNS
    server.reply = '```json\n{"explanation": "so", "criteria_met": true}\n```'
    got = cli("score", "answers.jsonl", *flags, "--prompts", ".", "--json", "--out", "run").json
    chat = "user: My knee hurts.\n\nassistant: Since when?\n\nuser: A week {now}.\n\n"
    assert {call.prompt for call in server.calls} == {
        f"{chat}assistant: Rest it.|{item}" for item in ("[8] Suggests rest", "[-2] Is rude")
    }
    assert server.calls[0].body["temperature"] == 0.5
    assert (value(got, "score"), value(got, "axis:accuracy")) == (0.75, 1)
    assert "a subset: 1 of 1,000 rows were scored" in got["differences"]
    cli("replay", "run")
    server.reply = "Verdict: fail"
    assert value(cli("score", "answers.jsonl", *flags, "--json").json, "score") == 0
    assert "Since when?" in server.calls[-1].prompt


def test_wildbench_scores_give_the_published_means(cli):
    for name, wanted in expected("wildbench")["models"].items():
        got = recorded(cli, data("wildbench", name), "wildbench")
        assert value(got, "score") == pytest.approx(wanted["mean_score"])
        assert value(got, "wb_score_unweighted") == pytest.approx(wanted["wb_score_x10"])
        assert got["scored"] == wanted["n"] and "wb_score" not in got["metrics"]


def test_wildbench_weighs_categories_as_the_leaderboard_does():
    wanted = expected("wildbench")
    tags = {tag: name for name, (_, own) in CATEGORIES.items() for tag in own.split(", ")}
    names = {wanted["category_of_tag"][tag]: name for tag, name in tags.items()}
    assert {tag: names[title] for tag, title in wanted["category_of_tag"].items()} == tags
    for model in wanted["models"].values():
        means = model["published_not_recomputed"]["adjusted_by_category"]
        table = ScoreTable.of(
            Result(id=title, scores={"all": mean, names[title]: mean})
            for title, mean in means.items()
        )
        macro = CategoryMean("all", Measure(-8, 10)).metrics(table)["all"].value
        assert macro == pytest.approx(model["task_macro_from_published_categories"])


def test_wildbench_rewards_from_the_published_counts():
    shares = {"win_much": 1, "win": 0.75, "tie": 0.5, "lose": 0.25, "lose_much": 0}
    for results in read_json(data("wildbench", "leaderboard_pairwise.json")).values():
        for row in (row for row in results.values() if "win_much" in row):
            total = sum(row[name] * reward_of(share, 0, None) for name, share in shares.items())
            assert total / row["total"] == pytest.approx(100 * row["reward"])


def wild_tasks(*tags):
    shared = {"conversation_input": TURNS, "checklist": ["Kind?", "Right?"]}
    return [
        {"session_id": f"s{n}", "primary_tag": own[0], "secondary_tags": own[1:]} | shared
        for n, own in enumerate(tags)
    ]


def test_wildbench_fills_the_official_template(cli, server):
    tasks = wild_tasks(["Math", "Editing"], ["Math"], ["Editing"])
    answers = [{"session_id": f"s{n}", "output": [text]} for n, text in enumerate(["9", "5", " "])]
    server.reply = lambda call: json.dumps({"score": "9" if "\n\n9\n\n" in call.prompt else "5"})
    flags = ["--prompts", data("wildbench")]
    got = scored(cli, "wildbench", tasks, answers, *flags)
    prompt = data("wildbench", "eval_template.score.v2.md").read_text()
    for name, text in {
        "history": "USER: My knee hurts.\n\nASSISTANT: Since when?\n\n",
        "user_query": "A week {now}.",
        "model_output": "9",
        "checklist": "- Kind?\n- Right?\n",
    }.items():
        prompt = prompt.replace(f"{{${name}}}", text)
    assert prompt in {call.prompt for call in server.calls} and len(server.calls) == 2
    assert server.calls[0].body["response_format"] == {"type": "json_object"}
    assert value(got, "wb_score") == pytest.approx((40 * 1 + 0 * 0.5) / 1.5)
    assert not any("prompts" in difference for difference in got["differences"])
    got = scored(cli, "wildbench", tasks, answers, *flags, "--option", "official=true")
    assert value(got, "wb_score") == pytest.approx((40 * 1 + 80 * 0.5) / 1.5)


def test_wildbench_reward_against_a_folder_of_baselines(cli, server):
    Path("rivals").mkdir()
    for name, text in (("short", "no"), ("long", "no " * 1200)):
        write_jsonl(f"rivals/{name}.jsonl", [{"session_id": "s0", "output": [text]}])
    server.reply = lambda call: (
        '{"choice": "%s+",\n}' % ("A" if "response_A|>\n\nmine" in call.prompt else "B")
    )

    def rewards(*flags):
        answers = [{"session_id": "s0", "output": "mine " * 200}]
        flags += ("--baseline", "rivals", "--prompts", data("wildbench"))
        got = scored(cli, "wildbench-reward", wild_tasks(["Math"]), answers, *flags)
        return group_values(got, "baseline_model", "wb_reward_unweighted")

    assert rewards() == {"long": 50, "short": 50}
    assert sum("no... (truncated)" in call.prompt for call in server.calls) == 1
    assert rewards("--option", "margin=500") == {"long": 50, "short": 0}
    assert rewards("--option", "official=true") == {"long": 0, "short": 50}


def test_simpleqa_grades_give_the_published_f_scores(cli):
    for name, wanted in expected("simpleqa")["czech"].items():
        got = recorded(cli, data("simpleqa", name), "simpleqa")
        assert got["counts"] == {n: wanted[n] for n in ("correct", "incorrect", "not_attempted")}
        for metric in ("f_score", "accuracy", "correct_given_attempted"):
            assert value(got, metric) == pytest.approx(wanted[metric])


def test_simpleqa_reads_recorded_replies_under_the_official_prompt(cli, server):
    template = data("simpleqa", "grader_template.txt").read_text()
    rows = [
        r for r in read_jsonl(data("simpleqa", "english.jsonl")) if r["model"] == "llama_3_3_70b"
    ]
    replies = {
        template.format(question=r["problem"], **r): r["judge_reply"] for r in rows
    }  # fmt: skip
    server.reply = lambda call: replies[call.prompt]
    answers = write_jsonl(
        "a.jsonl", [{n: r[n] for n in ("problem", "predicted_answer")} for r in rows]
    )
    flags = ["--data", data("simpleqa"), "--prompts", data("simpleqa"), "--json"]
    got = cli("score", answers, "--bench", "simpleqa", *flags).json
    assert value(got, "f_score") == pytest.approx(4 / 9)
    assert [d.split()[1] for d in got["differences"]] == ["judge", "subset:"]


@pytest.mark.parametrize(
    ("reply", "ours", "upstreams"),
    [
        ("CORRECT", "accuracy", "not_attempted"),
        ("NOT_ATTEMPTED", "not_attempted", "accuracy"),
        ("A fair try, but wrong.\n\n**B: INCORRECT**", "incorrect", "accuracy"),
        ("A: INCORRECT", None, "accuracy"),
    ],
)
def test_simpleqa_keeps_upstreams_parser_only_if_asked(cli, server, reply, ours, upstreams):
    server.reply = reply
    Path("t.txt").write_text("{question} {target} {predicted_answer}")
    files = [{"problem": "Who?", "answer": "Ada", "original_index": 7}], [{"id": 7, "output": "Bo"}]
    got = scored(cli, "simpleqa-verified", *files, "--prompts", "t.txt", status=0 if ours else 3)
    assert value(got, ours) == 1 if ours else got["failed"] == 1
    got = scored(
        cli, "simpleqa-verified", *files, "--prompts", "t.txt", "--option", "official=true"
    )
    assert value(got, upstreams) == 1 and next(iter(got["metrics"])) == "f_score"


def test_arena_hard_2_rebuilds_every_recorded_prompt(cli):
    ((judgments, wanted),) = expected("arena_hard_v2")["judgments"].items()
    cli("cache", "import", data("arena_hard_v2", judgments), "--judge", "openai:gemini-2.5-flash")
    answers = data("arena_hard_v2", "model_answer/gemini-2.0-flash-lite-001.jsonl.gz")
    for flags in ([], ["--option", "official=true"]):
        got = replayed(cli, "arena-hard-2", "arena_hard_v2", "gemini-2.5-flash", answers, *flags)
        assert value(got, "score") == pytest.approx(wanted["score"])
        assert (got["scored"], got["counts"]["battles"]) == (36, wanted["battles"])
        differences = " ".join(got["differences"])
        assert "the judge is" in differences and "36 of 500" in differences
        assert "prompts" not in differences and "questions" not in differences


def test_arena_hard_2_counts_style_as_upstream_recorded_it():
    wanted = expected("arena_hard_v2")["style_features_claude_against_o3_mini"]["by_uid"]
    pairs = {}
    for model in ("claude-3-7-sonnet-20250219", "o3-mini-2025-01-31"):
        for row in read_jsonl(data("arena_hard_v2", f"model_answer/{model}.jsonl.gz")):
            text, counts = row["messages"][-1]["content"], row["metadata"]
            text = text["answer"] if isinstance(text, dict) else text
            kinds = ("header_count", "list_count", "bold_count")
            assert markup_counts(text) == [sum(counts[kind].values()) for kind in kinds]
            pairs.setdefault(row["uid"], []).append((text, counts["token_len"]))
    for uid, features in wanted.items():
        assert list(density_gaps(*zip(*pairs[uid], strict=True)).values()) == pytest.approx(
            features
        )


def test_a_ranking_controls_style_over_all_its_models(cli, server):
    """The stand-in judge likes length and nothing else, so the wordy model has no real lead."""
    random = np.random.default_rng(0)
    questions = [{"uid": f"q{n}", "category": "hard_prompt", "prompt": f"Q{n}"} for n in range(40)]
    write_jsonl("base.jsonl", [{"uid": q["uid"], "output": "base " * 30} for q in questions])

    def verdict(call):
        words, first = call.prompt.count("word "), "<answer_a>\nword" in call.prompt
        luck = np.random.default_rng([words, len(call.prompt), first]).normal(0, 12)
        return f"Verdict: [[{'A>B' if (words + luck > 30) == first else 'B>A'}]]"

    server.reply = verdict
    for name, low in (("terse", 5), ("wordy", 20)):
        lengths = random.integers(low, low + 36, len(questions))
        answers = [{"uid": f"q{n}", "output": "word " * size} for n, size in enumerate(lengths)]
        answers.append({"uid": "story", "output": "Once"})
        story = {"uid": "story", "category": "creative_writing", "prompt": "Tell"}
        flags = ["--baseline", "base.jsonl", "--out", name]
        assert scored(cli, "arena-hard-2", [*questions, story], answers, *flags)["scored"] == 40

    def lead(metric):
        models = cli("rank", "terse", "wordy", "--metric", metric, "--json").json["models"]
        means = {model["name"]: model["mean"]["value"] for model in models}
        return means["wordy"] - means["terse"]

    assert lead("score") > 0.2 and abs(lead("style_controlled")) < lead("score") / 2


def test_multichallenge_passes_on_any_attempt_and_averages_axes(cli, server):
    asked = {"CONVERSATION": TURNS, "TARGET_QUESTION": "Is it good?", "PASS_CRITERIA": "YES"}
    questions = [{"QUESTION_ID": f"q{n}", "AXIS": axis} | asked for n, axis in enumerate("aab")]
    attempts = [["bad", "fine"], ["bad"], ["fine"]]
    answers = [{"QUESTION_ID": f"q{n}", "RESPONSE": each} for n, each in enumerate(attempts)]
    Path("evaluator.py").write_text("JUDGE_PROMPT = '''<{}> {}'''")
    server.reply = lambda call: json.dumps(
        {"reasoning": "", "verdict": "YES" if "fine" in call.prompt else "NO"}
    )
    got = scored(cli, "multichallenge", questions, answers, "--prompts", ".")
    assert (value(got, "score"), value(got, "pass_rate")) == (0.75, pytest.approx(2 / 3))
    assert {call.prompt for call in server.calls} == {"<bad> Is it good?", "<fine> Is it good?"}
    server.reply = "Verdict: yes"
    assert value(scored(cli, "multichallenge", questions, answers), "score") == 1


def test_hle_from_upstreams_files(cli, server):
    questions = [
        {"id": f"h{n}", "question": f"Q{n}", "answer": "4", "image": image}
        for n, image in enumerate(["", "data:image/png;base64,AA"])
    ]
    flags = ["--bench", "hle", "--data", write_jsonl("hle.jsonl", questions)]
    server.reply = "Answer: 4\nConfidence: 80%"
    cli("generate", "--model", "openai:m@1", *flags, "--out", "made.jsonl")
    assert len(server.calls) == 1 and "Confidence" in server.calls[0].body["messages"][0]["content"]
    server.reply = "Verdict: yes"
    got = cli("score", "made.jsonl", *flags, "--json").json
    assert (value(got, "accuracy"), value(got, "calibration_error")) == (1, pytest.approx(0.2))

    verdict = {"extracted_final_answer": "5", "reasoning": "", "correct": "no", "confidence": 30}
    answers = {
        q["id"]: {"model": "m", "response": "5", "judge_response": verdict} for q in questions
    }
    Path("hle_m.json").write_text(json.dumps(answers))
    Path("run_judge_results.py").write_text(
        'JUDGE_PROMPT = "{question} {response} {correct_answer}"'
    )
    server.reply = json.dumps(verdict)
    live = cli("score", "hle_m.json", *flags, "--prompts", ".", "--json").json
    assert live["metrics"] == recorded(cli, "hle_m.json", "hle")["metrics"]
    assert value(live, "calibration_error") == pytest.approx(0.3) and live["scored"] == 2


def test_calibration_error_drops_the_most_confident_bin_only_if_official():
    rows = [(0.2, 0)] * 100 + [(0.9, 0)] * 150
    table = ScoreTable.of(Result(id="", scores={"said": c, "right": r}) for c, r in rows)
    for official, squares in ((False, 100 * 0.04 + 150 * 0.81), (True, 100 * 0.04)):
        found = CalibrationError("said", "right", official=official).metrics(table)
        assert found["calibration_error"].value == pytest.approx(math.sqrt(squares / 250))


def test_the_current_suite_from_generation_to_a_ranking(cli, server):
    """One model refuses to answer one question of each benchmark, which is no score."""

    def turns(n):
        return [*TURNS[:2], {"role": "user", "content": f"Q{n}"}]

    files = {
        "healthbench/oss_eval": lambda n: (
            {"prompt_id": n, "prompt": turns(n), "rubrics": [{"criterion": "Kind", "points": 1}]}
        ),
        "wildbench/tasks": lambda n: (
            wild_tasks(["Math"])[0] | {"session_id": n, "conversation_input": turns(n)}
        ),
        "arena_hard_v2/question": lambda n: {
            "uid": n,
            "prompt": f"Q{n}",
            "category": "hard_prompt",
        },
        "arena_hard_v2/model_answer/o3-mini-2025-01-31": lambda n: {"uid": n, "output": "Base"},
        "multichallenge/benchmark_questions": lambda n: (
            {"QUESTION_ID": n, "AXIS": "a", "CONVERSATION": turns(n)}
            | {"TARGET_QUESTION": "Kind?", "PASS_CRITERIA": "YES"}
        ),
    }
    for name, row in files.items():
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        write_jsonl(f"data/{name}.jsonl", map(row, range(4)))
    Path("data/simpleqa").mkdir()
    Path("data/simpleqa/simple_qa_test_set.csv").write_text(
        "problem,answer\n" + "".join(f"Q{n},{n}\n" for n in range(4))
    )

    def reply(call):
        if (model := call.body["model"]) not in ("a", "b"):
            return "Verdict: [[A>B]]" if "A>>B" in call.prompt else any_verdict(call)
        lost = model == "b" and call.prompt == "Q0"
        return error(400, "content_policy_violation") if lost else f"<think>Hm.</think>{model}"

    server.reply = reply
    models = ["--model", "openai:a@1", "--model", "openai:b@1"]
    got = cli("suite", "current", *models, "--data", "data", "--out", "s", "--json", status=3).json
    assert [(run["scored"], run["failed"]) for run in got["runs"]] == [(4, 0), (3, 1)] * 5
    assert len(got["gains"]["openai:b@1"]) == 6
    assert not any("Hm." in call.prompt for call in server.calls)
    cli("replay", "s")
    assert len(cli("rank", "s", "--json").json["tasks"]) == 5
