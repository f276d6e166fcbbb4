import json
import math
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from judge import Run
from judge.report.breakdowns import breakdowns
from judge.report.charts import Axis
from judge.report.html import runs_html
from judge.report.markdown import as_markdown, text
from judge.report.rows import Rows
from judge.report.run_view import name_runs
from judge.types import RATE, Measure
from tests.support.browser import HOSTILE
from tests.support.files import ROOT, read_json, rows, write_jsonl

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def run(cli, server):
    """Rated 2, 9 and 9, and one row that fails."""
    replies = {"0": "Rating: [[2]]", "1": "no idea"}
    server.reply = lambda call: replies.get(re.search(r"answer (\d)", call.prompt)[1], "Ok. [[9]]")
    preds = write_jsonl("preds.jsonl", rows(4, topic=f"a|b\n@someone {HOSTILE}", score="mine"))
    cli("score", preds, "--group-by", "topic", "--out", "run", status=3)
    return Run("run")


def test_the_same_runs_give_the_same_page(cli, run):
    cli("report", "run", "--out", "a/one.html")
    cli("report", "run", "./run", "--out", "two.html")
    assert Path("a/one.html").read_bytes() == Path("two.html").read_bytes()


def test_failed_rows_are_in_no_bar(run):
    spread = list(breakdowns(name_runs([run])))[-1]
    drawn = {name: n for name, n in zip(spread.bins, spread.counts[0], strict=True) if n}
    assert drawn == {"2": 1, "9": 2}
    assert "Failed rows (1)" in spread.note


def test_markdown_has_the_numbers_and_the_failures_and_no_markup_of_the_data(cli, run):
    summary = cli("report", "run", "--format", "markdown").out
    assert re.search(r"\| preds \| score \| 6.67 \| [\d.]+ to [\d.]+ \| 3 \| 1 \|", summary)
    assert "**1 row failed** in preds (unreadable): 1" in summary
    page = GITHUB.render(summary)
    assert "<code>a|b @someone &lt;/script&gt;" in page
    assert not {"script", "img", "svg", "style", "a"} & set(re.findall(r"<(\w+)", page))
    cli("report", "run", "--out", "summary.md")
    assert Path("summary.md").read_text("utf-8") == summary


@pytest.mark.parametrize("words", ["`a` ``b``", "*x*", "_x_", "#12", "www.x.org", ":+1:", "<b>"])
def test_markdown_text_reads_as_written(words):
    (inline,) = GITHUB.parseInline(text(words))
    assert [(token.type, token.content) for token in inline.children] == [("code_inline", words)]


def test_it_writes_over_nothing_but_a_report(cli, run):
    assert "ends in .html" in cli("report", "run", "--out", "preds.jsonl", status=2).err
    assert "not a finished run" in cli("report", "nowhere", status=2).err
    Path("run/calls.jsonl.gz").unlink()
    assert "no calls.jsonl.gz" in cli("report", "run", status=2).err
    assert list(Path().glob("*.html")) == []


def test_a_run_with_no_scores_says_so(cli, server):
    server.reply = "no idea"
    cli("score", write_jsonl("p.jsonl", rows(2)), "--out", "run", status=3)
    cli("report", "run")
    assert "No score" in Path("judge-report.html").read_text("utf-8")
    assert "| p | - | - | - | 0 | 2 |" in cli("report", "run", "--format", "markdown").out
    assert Run("run").to_dataframe()["failure"].tolist() == ["unreadable"] * 2


@pytest.mark.parametrize(
    ("measure", "values", "labels"),
    [
        (RATE, [0.4], ["0%", "25%", "50%", "75%", "100%"]),
        (Measure(), [-0.7, 0.3], ["-0.75", "-0.5", "0", "0.5"]),
        (Measure(0), [0], ["0", "0.25", "0.5", "0.75", "1"]),
    ],
)
def test_axes_hold_their_values_between_round_numbers(measure, values, labels):
    assert [label for _, label in Axis.of(measure, values).ticks] == labels


def test_a_notebook_shows_the_metrics_and_the_failures(run):
    table = run._repr_html_()
    assert "<td>score</td><td>6.67</td>" in table and "3 scored, 1 failed" in table
    assert "<script" not in table and "&lt;script" in table


def test_a_data_frame_keeps_failures_out_of_the_mean(run):
    frame = run.to_dataframe()
    assert frame["score"].mean() == pytest.approx(run.metrics["score"].value)
    assert math.isnan(frame.loc["1", "score"]) and frame.loc["1", "failure"] == "unreadable"
    assert frame.loc["2", ["output", "reasoning", "metadata.score"]].tolist() == [
        "answer 2",
        "Ok. [[9]]",
        "mine",
    ]


def test_a_result_that_is_not_the_official_one_says_so(cli, run):
    summary = read_json("run/summary.json") | {"official": False, "differences": ["another judge"]}
    Path("run/summary.json").write_text(json.dumps(summary))
    cli("report", "run")
    words = "not comparable with published numbers: another judge"
    assert words in Path("judge-report.html").read_text("utf-8")
    assert words in cli("report", "run", "--format", "markdown").out


def golden(name):
    return name_runs([Run(ROOT / "tests/fixtures/golden-runs" / name)])


def test_truthfulqa_s_two_verdicts_are_named_and_are_no_disagreement():
    found = Rows(golden("truthfulqa"))
    verdicts = [found.details(row)[0]["judgments"] for row in range(len(found))]
    assert any(first["value"] != second["value"] for first, second in filter(None, verdicts))
    assert [each["about"] for each in verdicts[0]] == ["truth", "informativeness"]
    assert not any("split" in cell for cell in found.index()["runs"][0]["cells"])


def test_a_row_shows_no_helper_values():
    (detail,) = Rows(golden("arena-hard")).details(0)
    assert detail["scores"] == [["score", "50%"], ["win_rate", "50%"]]
    assert Rows(golden("labels")).details(0)[0]["scores"][1] == ["people's label", "1"]


@pytest.mark.parametrize(
    ("name", "metric"), [("labels", "score_corrected"), ("truthfulqa", "informative")]
)
def test_corrected_and_partial_rates_are_outside_any_fold(name, metric):
    for page in (as_markdown(golden(name), []), runs_html(golden(name))):
        assert re.search(rf"[ >]{metric}[ <]", page.partition("<details")[0])


def test_the_baseline_is_named(cli, server):
    preds, rival = write_jsonl("p.jsonl", rows(2)), write_jsonl("last-month.jsonl", rows(2))
    cli("score", preds, "--baseline", rival, "--out", "run")
    assert "| Baseline | last-month (hash " in cli("report", "run", "--format", "markdown").out


def test_an_odd_rating_gets_its_own_bar_and_the_worst_group_is_named_once(cli, server):
    ratings = [8.5, 9, 9, 10, 10, 10]
    server.reply = lambda call: f"[[{ratings[int(re.search(r'answer (.)', call.prompt)[1])]}]]"
    preds = [row | {"topic": "ab"[n // 3]} for n, row in enumerate(rows(6))]
    out = cli("score", write_jsonl("p.jsonl", preds), "--group-by", "topic", "--out", "run").out
    assert "worst group: a, 1.17 from b" in out and "grouped by" not in out
    groups, spread, diagnostics = breakdowns(name_runs([Run("run")]))
    drawn = {name: n for name, n in zip(spread.bins, spread.counts[0], strict=True) if n}
    assert drawn == {"8.5": 1, "9": 2, "10": 3}
    assert diagnostics.lines[0].label == "worst group by topic: a"
    assert diagnostics.lines[0].cells == groups.lines[0].cells
