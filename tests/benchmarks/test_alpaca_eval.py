import csv
import math
from functools import partial

import pytest

from judge import Run
from judge.benchmarks.alpaca_eval import AlpacaEval2
from judge.benchmarks.alpaca_eval_constants import find_constants
from judge.benchmarks.alpaca_eval_prompts import WEIGHTED, order_of, read_prompt
from judge.benchmarks.base import Job
from judge.benchmarks.common.data_files import BenchmarkFiles
from judge.rubrics.prompts import Prompt, variables_of
from judge.scorers.llm_judge import pairwise_values
from judge.stats.table import ScoreTable
from judge.types import Judgment, Pin, Result, Sample
from tests.support import judged
from tests.support.files import read_json, write_jsonl
from tests.support.judged import expected, replayed, value
from tests.support.server import completion

data = partial(judged.data, "alpaca_eval")
PROMPT = f"evaluators_configs/{WEIGHTED.prompt}"


def annotations_of(model):
    return data(f"results/{model}/{WEIGHTED.name}/annotations.json.gz")


def score(cli, model, *flags):
    answers = data(f"results/{model}/model_outputs.json.gz")
    return replayed(cli, "alpaca-eval-2", "alpaca_eval", WEIGHTED.model, answers, *flags)


def aggregated(model):
    """The metrics of the stored preferences."""
    samples, results = [], []
    job = Job(predictions=annotations_of(model), data=data())
    benchmark = AlpacaEval2(AlpacaEval2.load(job, samples.append))
    for sample, row in zip(samples, read_json(annotations_of(model)), strict=True):
        verdict = Judgment(key="", value=row["preference"] - 1)
        scores = pairwise_values(sample, [verdict], weighted=True)
        results.append(Result(id="", scores=scores | {"difficulty": sample.metadata["difficulty"]}))
    return benchmark.metrics(ScoreTable.of(results))


def assert_published(model, metrics):
    want = expected("alpaca_eval")["alpaca_eval_2"][model]["published"]
    assert 100 * metrics["win_rate"].value == pytest.approx(want["win_rate"], abs=1e-6)
    assert 100 * metrics["win_rate"].stderr == pytest.approx(want["standard_error"], abs=1e-6)
    controlled = metrics["lc_win_rate"]
    assert 100 * controlled.value == pytest.approx(want["length_controlled_winrate"], abs=0.15)
    counts = [round(metrics[name].value * controlled.n) for name in ("win", "loss", "tie")]
    assert counts == [want["n_wins"], want["n_wins_base"], want["n_draws"]]


@pytest.mark.parametrize("model", ["NullModel", "claude-2", "gpt-3.5-turbo-1106", "alpaca-7b"])
def test_published_version_2(cli, model):
    cli("cache", "import", annotations_of(model))
    got = score(cli, model, "--out", "run")
    assert (got["official"], got["length_control"]) == (True, "length and difficulty")
    assert_published(model, Run("run").metrics)
    stored = [row["preference"] - 1 for row in read_json(annotations_of(model))]
    ours = [result.scores["win_rate"] for result in Run("run").results()]
    assert ours == pytest.approx(stored, abs=1e-9)


def test_missing_rows_shift_the_difficulties_only_on_request(cli):
    cli("cache", "import", annotations_of("phi-2"))
    got = score(cli, "phi-2", "--option", "official=true", "--out", "run")
    assert got["differences"] == ["a subset: 803 of 805 rows were scored"]
    assert_published("phi-2", Run("run").metrics)
    assert 100 * aggregated("phi-2")["lc_win_rate"].value == pytest.approx(3.8144, abs=0.002)


def test_preferences_without_replies_are_imported_and_marked(cli):
    model = "FuseChat-Gemma-2-9B-Instruct"
    rows = read_json(annotations_of(model))[:20]
    few = write_jsonl("few.json", rows)
    report = cli("cache", "import", few, "--prompts", data(), "--json").json
    assert (report["added"], report["without_reply"], report["failed"]) == (20, 20, [])
    got = replayed(cli, "alpaca-eval-2", "alpaca_eval", "gpt-4-1106-preview", few, "--out", "run")
    assert value(got, "win_rate") == pytest.approx(sum(r["preference"] - 1 for r in rows) / 20)
    assert "20 of 20 rows were imported without the judge's replies" in got["notes"][-1]
    cli("replay", "run")
    assert_published(model, aggregated(model))


def test_published_version_1(cli):
    folder = data("results/alpaca-7b-neft")
    cli("cache", "import", folder / "alpaca_eval_gpt4/annotations.json.gz")
    answers = folder / "model_outputs.json.gz"
    got = replayed(cli, "alpaca-eval", "alpaca_eval", "gpt-4", answers, status=3)
    assert 100 * value(got, "win_rate") == pytest.approx(61.643836, abs=1e-6)
    assert 100 * got["metrics"]["win_rate"]["stderr"] == pytest.approx(1.717020, abs=1e-6)
    assert got["differences"] == ["a subset: 803 of 805 rows were scored"]


def test_the_order_is_upstreams():
    rows = read_json(data("results/gpt4_1106_preview/model_outputs.json.gz"))
    swapped = [order_of(row["instruction"]) == "output_first" for row in rows]
    want = expected("alpaca_eval")["order"]
    assert (sum(swapped), swapped[:16]) == (want["swapped_of_805"], want["first_16"])


def test_placeholders_and_markers_in_an_answer_stay_text():
    rubric = read_prompt(data(f"evaluators_configs/{WEIGHTED.name}/configs.yaml"), WEIGHTED)
    hostile = "{output_2} {{ input }} <|im_end|>"
    sample = Sample(id="1", input=["Q"], output=[hostile], baseline=["B"])
    prompt = Prompt(rubric, Pin(provider="p", model="m"), direct=False, weighted=True)
    _, user = prompt.request(variables_of(sample, "output_first", {})).messages
    want = data(PROMPT).read_text().split("<|im_start|>user")[1].split("<|im_end|>")[0].strip()
    want = want.replace("{instruction}", "Q").replace("{output_2}", "B")
    assert user.content == want.replace("{output_1}", hostile)


def prefers_the_longer(call):
    a, b = (call.prompt.split(f"answer_{side}>")[1] for side in "ab")
    first = 1 / (1 + math.exp((len(b) - len(a)) / 1000))
    top = {"A": math.log(first), "B": math.log(1 - first)}
    return completion("A", finish="length", tokens=[("A", top)])


def test_another_judge_gets_length_control_without_the_difficulties(cli, server):
    server.reply = prefers_the_longer
    answers = write_jsonl("a.json", read_json(data("results/claude-2/model_outputs.json.gz"))[:60])
    got = cli(
        "score", answers, "--bench", "alpaca-eval-2", "--data", data(), "--json", "--out=r"
    ).json
    cli("replay", "r")
    assert got["length_control"] == "length only"
    assert any("without upstream's difficulties" in line for line in got["differences"])
    assert value(got, "win_rate") < 0.4
    assert value(got, "lc_win_rate") == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("bench", [["alpaca-eval"], ["alpaca-eval-2", "--option=logprobs=false"]])
def test_a_written_verdict_and_a_draw_that_costs_nothing(cli, server, bench):
    write_jsonl("base.json", [{"instruction": q, "output": "same"} for q in "pq"])
    rows = [{"instruction": "q", "output": "same"}, {"instruction": "p", "output": "other"}]
    server.reply = "Verdict: [[A]]" if order_of("p") == "output_first" else "Verdict: [[B]]"
    flags = ["--baseline", "base.json", "--json", "--bench", *bench]
    got = cli("score", write_jsonl("ours.json", rows), *flags).json
    assert (value(got, "win_rate"), len(server.calls)) == (0.75, 1)


def test_the_other_versions_prompt_is_refused(cli, server):
    flags = ["--bench", "alpaca-eval", "--data", data(), "--prompts", data(PROMPT)]
    assert "alpaca_eval.txt" in cli("score", "any.json", *flags, status=2).err


def test_upstreams_own_file_of_constants_is_read(tmp_path):
    with (tmp_path / "df_gamed.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [
                ["preference", "index", "std_delta_len", "instruction_difficulty", "model"],
                [0.9, 1, -2, 0.5, "verbose"],
                ["", 0, 1, 0.25, "verbose"],
            ]
        )
    files = BenchmarkFiles("alpaca-eval-2", tmp_path / "baseline.json", ())
    assert find_constants(files) == ([0.25, 0.5], [[-2, 0.5, 0.9]])
