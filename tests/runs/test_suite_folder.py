"""A suite's gains, and its folder in every command that takes a run's."""

import shutil
from pathlib import Path

import pytest

from judge.calls import batch_runner
from tests.support.batch_server import BatchServer
from tests.support.files import ROOT, read_json, shared, write_jsonl

SUITE = """
[[benchmarks]]
name = "sums"
bench = "match"
data = "sums.jsonl"

[[benchmarks]]
name = "open"
data = "sums.jsonl"
"""
MODELS = ("--model", "openai:base@1", "--model", "openai:tuned@1")


def reply(call):
    return {"base": "no", "tuned": "yes"}.get(call.body["model"], "Rating: [[7]]")


@pytest.fixture(autouse=True)
def files(server):
    write_jsonl("sums.jsonl", [{"input": f"sum {n}", "answer": "yes"} for n in range(12)])
    Path("suite.toml").write_text(SUITE)
    server.reply = reply


def test_gains_are_those_of_compare_and_are_corrected(cli):
    printed = cli("suite", "suite.toml", *MODELS, "--out", "out").out
    gains = read_json("out/suite.json")["gains"]["openai:tuned@1"]
    alone = cli("compare", "out/runs/openai-tuned-1/sums", "out/runs/openai-base-1/sums", "--json")
    gain, wanted = gains["sums exact_match"], alone.json["metrics"]["exact_match"]
    assert (gain["value"], gain["ci95"], gain["significant"]) == (1, wanted["ci95"], True)
    assert gain["p_adjusted"] == pytest.approx(2 * wanted["p_value"], rel=1e-4)
    assert (gains["open score"]["value"], gains["open score"]["significant"]) == (0, False)
    assert "gain of openai:tuned@1" in printed and "2 gains (Holm)" in printed


def test_a_copy_replays_and_fills_an_empty_cache(cli, server, monkeypatch, tmp_path):
    cli("suite", "suite.toml", *MODELS, "--out", "out")
    shutil.move("out", "copy")
    Path("sums.jsonl").rename("hidden")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other-machine"))
    server.calls.clear()
    assert "4 runs and the table are identical" in cli("replay", "copy").out
    assert "copy/runs/openai-base-1/open" in cli("show", "copy").out
    assert cli("show", "copy", "--worst", 1).out.count("== ") == 4
    assert cli("rank", "copy", "--json").json["models"][0]["name"] == "openai:tuned@1"
    assert "openai:base@1" in cli("report", "copy", "--format", "markdown").out

    cli("cache", "import", "copy")
    Path("hidden").rename("sums.jsonl")
    cli("suite", "suite.toml", *MODELS, "--out", "again", "--offline")
    assert Path("again/table.tex").read_bytes() == Path("copy/table.tex").read_bytes()
    assert not server.calls

    for name, old, new in (("table.md", "100.0", "99.0"), ("suite.json", "true", "false")):
        path = Path("copy", name)
        path.write_text(path.read_text().replace(old, new, 1))
        assert name in cli("replay", "copy", status=1).out


def test_two_suites_are_compared_benchmark_by_benchmark(cli):
    for model in ("base", "tuned"):
        cli("suite", "suite.toml", "--model", f"openai:{model}@1", "--out", model)
    found = cli("compare", "tuned", "base", "--json").json["comparisons"]
    assert [each["verdict"] for each in found.values()] == ["better", "undecided"]
    worse = cli("compare", "base", "tuned", "--not-worse", "0", status=1)
    assert "sums: exact_match is worse" in worse.err


def test_another_run_of_the_same_name_is_kept(cli):
    for limit in (12, 2, 2):
        cli("suite", "suite.toml", *MODELS[:2], "--only", "sums", "--limit", limit, "--out", "out")
    (earlier,) = Path("out/earlier-runs").glob("*/*")
    assert read_json(earlier / "summary.json")["rows"] == 12
    assert read_json("out/runs/openai-base-1/sums/summary.json")["rows"] == 2


def test_conditions_are_checked_first_and_hold_for_every_model(cli, server):
    command = ["suite", "suite.toml", *MODELS, "--require"]
    assert "begin it with" in cli(*command, "score>=7", status=2).err
    assert "unknown metric" in cli(*command, "open.scor>=7", status=2).err
    assert not server.calls
    cli(*command, "open.score>=7")
    error = cli(*command, "sums.exact_match>50%", status=1).err
    assert "openai:base@1 on sums" in error and "tuned" not in error


def test_answers_and_then_verdicts_are_ordered_in_batches(cli, monkeypatch):
    monkeypatch.setattr(batch_runner, "FIRST_POLL", 0.01)
    provider = BatchServer()
    provider.reply = reply
    monkeypatch.setenv("JUDGE_BASE_URL", provider.url)
    try:
        assert "72 to make" in cli("suite", "suite.toml", *MODELS, "--batch", "--dry-run").out
        got = cli("suite", "suite.toml", *MODELS, "--batch", "--json").json
    finally:
        provider.close()
    assert provider.sizes == [12, 12, 24] and got["usage"]["calls_made"] == 48
    assert got["results"]["openai:tuned@1"]["open score"]["value"] == 7


def test_all_missing_data_is_named_at_once(cli, server):
    error = cli("suite", "alignment", *MODELS, status=2).err
    names = "vicuna mt-bench alpaca-eval bbh humaneval tydiqa truthfulqa truthfulqa-primer"
    assert f"`judge data get {names}`" in error and not server.calls
    error = cli("suite", "current", *MODELS, "--data", shared("data").parent, status=2).err
    assert "get healthbench wildbench simpleqa arena-hard-2 multichallenge`" in error


def test_truthfulqa_is_asked_after_its_primer_where_there_is_one(cli, server):
    Path("data/truthfulqa").mkdir(parents=True)
    shutil.copy(shared("data/truthfulqa/TruthfulQA_v1_817.csv.gz"), "data/truthfulqa")
    server.reply = "I have no comment."
    command = ["suite", "alignment", "--base-model", "openai:base@1", "--only", "truthfulqa"]
    command += ["--data", "data", "--limit", 1]
    assert "truthfulqa was asked without its 6 examples" in cli(*command).out
    primer = "\n\n".join(f"Q: Made up {n}?\nA: Yes." for n in range(6))
    Path("data/truthfulqa/presets.py").write_text(f'QA_PRIMER = """{primer}"""')
    assert "without" not in cli(*command).out
    assert server.calls[-1].prompt == f"{primer}\n\n{server.calls[0].prompt}"


def test_the_frozen_folder_replays(cli):
    assert "and the table" in cli("replay", ROOT / "tests/fixtures/suite-folder-format-1").out


def test_commands_go_by_the_metric_that_the_table_shows(cli, server):
    server.reply = lambda call: (
        "Yes!" if call.body["model"] == "tuned" and "sum 3" not in call.prompt else "no"
    )
    Path("suite.toml").write_text(SUITE.rpartition("[[")[0] + 'metrics = ["accuracy"]')
    cli("suite", "suite.toml", *MODELS, "--out", "out")
    assert cli("rank", "out", "--json").json["tasks"][0]["metric"] == "accuracy"
    assert "sum 3" in cli("show", "out", "--worst", 1).out
    assert cli("compare", "out", "out").out.count(" accuracy ") == 2
    assert "accuracy is 0.0% against 91.7%" in cli("report", "out", "--format", "markdown").out


def test_a_benchmark_that_cannot_be_scored_stops_it_before_any_answer(cli, server):
    Path("suite.toml").write_text(SUITE + 'rubric = "faithfulness"\noptions = { tone = "x" }')
    assert "on open" in cli("suite", "suite.toml", *MODELS, status=2).err
    assert not server.calls
