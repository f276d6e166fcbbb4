import csv
import io
from pathlib import Path

import pytest

from tests.support.files import ROOT, write_jsonl
from tests.support.server import MODEL, Server

SUITE = """
models = ["openai:base@1", {name = "=tuned_|1", model = "openai:tuned@1"}]

[templates]
polite = "Please: {{ input }}"

[[benchmarks]]
name = "small"
bench = "match"
data = "small.jsonl"
templates = ["default", "polite"]

[[benchmarks]]
name = "large"
bench = "match"
data = "large.jsonl"
group_by = ["kind"]
templates = ["default", "polite"]

[[benchmarks]]
name = "open"
data = "small.jsonl"

[skills]
both = ["small", "large/even"]
odd = ["large/odd"]
"""
TUNED = "=tuned_|1"


@pytest.fixture(autouse=True)
def files(server):
    """The base model is right on `large` when asked politely; the tuned one unless it is odd."""
    write_jsonl("small.jsonl", [{"input": f"small {n}", "answer": "y"} for n in range(2)])
    kinds = ["even", "odd"] * 4
    rows = [{"input": f"large {k} {n}", "answer": "y", "kind": k} for n, k in enumerate(kinds)]
    write_jsonl("large.jsonl", rows)
    Path("suite.toml").write_text(SUITE)

    def reply(call):
        right = {"base": "Please: large" in call.prompt, "tuned": "odd" not in call.prompt}
        return "ny"[right[call.body["model"]]] if call.body["model"] in right else "Rating: [[7]]"

    server.reply = reply


def test_mean_best_and_gain_by_skill_and_template(cli):
    summary = cli("suite", "suite.toml", "--json").json
    large = summary["results"]["openai:base@1"]["large exact_match"]
    assert (large["value"], large["best"], large["best_template"]) == (0.5, 1, "polite")
    assert summary["results"][TUNED]["open score"]["value"] == 7
    base, tuned = summary["skills"]["both"]["models"].values()
    assert (base["mean"]["value"], base["best"], tuned["gain"]["value"]) == (0.25, 0.5, 0.75)
    assert summary["skills"]["odd"]["models"][TUNED]["gain"]["value"] == -0.5
    gains = [row["models"][TUNED]["gain"]["value"] for row in summary["templates"].values()]
    assert gains == pytest.approx([2 / 3, 0])


def test_it_resumes_offline_and_each_run_replays(cli, server):
    first = cli("suite", "suite.toml", "--out", "out", "--json").json
    again = cli("suite", "suite.toml", "--out", "out", "--json", "--offline").json
    assert again.pop("usage")["calls_made"] == 0
    assert first.pop("usage")["calls_made"] == len(server.calls) and first == again
    for run in first["runs"]:
        cli("replay", Path("out", run["run"]))


def test_a_dry_run_counts_the_answers_and_the_judging_of_them(cli, server):
    names = "base", "tuned", MODEL
    Path("judge.toml").write_text(
        "".join(f'[models."{name}"]\nprice = {{ input = 1, output = 2 }}\n' for name in names)
    )
    before = cli("suite", "suite.toml", "--only", "open", "--dry-run", "--json").json["estimate"]
    assert not server.calls and not Path("judge-runs").exists()
    assert (before["rows"], before["calls"]) == (4, 8) and before["cost_usd"] > 0
    assert before["most_cost_usd"] is None and "stand-ins" in str(before["notes"])
    cli("suite", "suite.toml", "--only", "small")  # the same answers, and no judge
    known = cli("suite", "suite.toml", "--only", "open", "--dry-run", "--json").json["estimate"]
    assert known["most_cost_usd"] > known["cost_usd"] and "stand-ins" not in str(known["notes"])
    assert (known["calls"], known["calls_cached"]) == (4, 4)
    cli("suite", "suite.toml")
    assert "calls: 0 to make" in cli("suite", "suite.toml", "--dry-run").out


def test_a_dry_run_counts_every_turn_of_a_conversation(cli, server):
    data = ROOT / "examples" / "benchmarks"
    Path("talk.yaml").write_text(
        "models: ['openai:tuned@1']\nbenchmarks:\n"
        f"- {{bench: mt-bench, data: '{data}/mt-bench-questions.jsonl', "
        f"options: {{references: '{data}/mt-bench-references.jsonl'}}}}\n"
    )
    estimate = cli("suite", "talk.yaml", "--dry-run", "--json").json["estimate"]
    cli("suite", "talk.yaml")
    assert estimate["calls"] == len(server.calls) == 4 * estimate["rows"]


def test_a_warning_about_the_judge_is_given_once(cli):
    said = cli("suite", "suite.toml", "--judge", f"openai:{MODEL}", "--limit", 1).err
    assert said.count("is unpinned") == 1


def test_names_stay_text_in_each_form(cli):
    assert "large exact_match, best" in cli("suite", "suite.toml", "--out", "out").out
    assert r"| =tuned\_\|1 | 100.0% (" in Path("out/table.md").read_text()
    assert r"=tuned\_\textbar{}1 & 100.0\% (" in Path("out/table.tex").read_text()
    printed = cli("suite", "suite.toml", "--out", "out", "--format", "csv").out
    assert {row["model"] for row in csv.DictReader(io.StringIO(printed))} == {
        "openai:base@1",
        f"'{TUNED}",
    }


def test_what_could_not_be_generated_has_no_number(cli):
    cli("suite", "suite.toml", "--model", "openai:base@1", "--only", "small")
    outcome = cli("suite", "suite.toml", "--offline", "--json", status=3)
    results = outcome.json["results"]
    assert results["openai:base@1"]["small exact_match"]["complete"]
    assert set(results[TUNED].values()) == {None} and "incomplete" in outcome.err


def test_the_table_counts_existing_answers_that_never_finished(cli):
    answers = {"early": "<think>Is it y, or", "late": "<think>It is.</think>y"}
    for name, answer in answers.items():
        rows = [{"input": "small 0", "output": "y"}, {"input": "small 1", "output": answer}]
        write_jsonl(f"{name}.jsonl", rows)
    models = ", ".join(f"{{name: {n}, predictions: {{match: {n}.jsonl}}}}" for n in answers)
    Path("own.yaml").write_text(
        f"models: [{models}]\nbenchmarks: [{{bench: match, data: small.jsonl}}]"
    )
    notes = cli("suite", "own.yaml", "--out", "table", "--json").json["notes"]
    assert notes == ["early on match: 1 answer is empty, as nothing follows the thinking: 2"]
    assert cli("replay", "table").status == 0
    shown = cli("show", "table", "--worst", "2").out
    assert "thinking that no output follows:\n    Is it y, or" in shown and "It is." not in shown


def test_existing_predictions_and_a_server_that_gets_no_key(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    other = Server()
    write_jsonl(
        "old.jsonl", [{"input": "small 0", "output": "y"}, {"input": "small 1", "output": "n"}]
    )
    Path("two.yaml").write_text(
        "benchmarks: [{bench: match, data: small.jsonl}]\nmodels:\n"
        "- {name: old, predictions: {match: old.jsonl}}\n"
        f"- {{model: 'openai:far@1', base_url: '{other.url}'}}\n"
    )
    try:
        results = cli("suite", "two.yaml", "--json").json["results"]
    finally:
        other.close()
    assert results["old"]["match exact_match"]["value"] == 0.5
    assert len(other.calls) == 2 and "secret" not in str([call.headers for call in other.calls])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("models =", "format = 2\nmodels =", "newer judge"),
        ("{{ input }}", "{{ inptu }}", "inptu"),
        ('data = "large.jsonl"', 'data = "lost.jsonl"', "large: "),
        ('"large/odd"', '"lrge/odd"', "Did you mean 'large'"),
        ('name = "open"', 'name = "small"', "two benchmarks"),
        ('name = "open"', 'options = {sandbox = "off"}', "command line"),
        ('group_by = ["kind"]', "options = {patern = 'x'}", "Did you mean 'pattern'"),
    ],
)
def test_a_wrong_suite_is_refused_before_any_call(cli, server, old, new, message):
    Path("suite.toml").write_text(SUITE.replace(old, new))
    assert message in cli("suite", "suite.toml", status=2).err and not server.calls
