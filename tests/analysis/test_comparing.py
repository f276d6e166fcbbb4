from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

import judge
from judge.report.rows import Rows
from judge.report.run_view import name_runs
from judge.runs.row_scores import jackknife
from judge.stats.intervals import mean_metric
from judge.stats.table import ScoreTable
from judge.types import Measure
from tests.support.marked import marked, scored

pytestmark = pytest.mark.usefixtures("server")

OLD = [3, 5, 4, 6, 2, 7, 5, 4] * 4
NEW = [mark + gain for mark, gain in zip(OLD, [3, 3, -1, -1, 4, -2, 1, 1] * 4, strict=True)]


def test_the_difference_is_paired_and_first_minus_second(cli):
    new, old = scored(cli, "new", marked(NEW)), scored(cli, "old", marked(OLD)[::-1])
    found = cli("compare", new, old, "--json").json
    score = found["metrics"]["score"]
    assert (score["difference"], score["n"], found["verdict"]) == (1, 32, "better")
    assert score["p_value"] == pytest.approx(ttest_rel(NEW, OLD).pvalue, rel=0.01)
    assert 0 < score["ci95"][0] < 1 < score["ci95"][1]
    assert [row["difference"] for row in found["moved"]] == [4, 4, 4, 4, 3]
    assert judge.compare_runs(new, judge.Run(old)) == found
    assert "the first run is worse, on 32 paired rows" in cli("compare", old, new).out


def test_groups_are_corrected_for_many_tests(cli):
    topic = {"topic": lambda n: f"t{n % 2}"}
    new = scored(cli, "new", marked([9, 5] * 12, **topic), "--group-by", "topic")
    old = scored(cli, "old", marked([2, 5, 3, 5] * 6))
    groups = cli("compare", new, old, "--json").json["groups"]["topic"]
    changed, same = groups["t0"]["score"], groups["t1"]["score"]
    assert changed["p_adjusted"] == pytest.approx(2 * changed["p_value"], rel=1e-4)
    assert (changed["difference"], same["difference"], same["p_adjusted"]) == (6.5, 0, 1)


def test_another_protocol_is_refused_by_name(cli):
    new = scored(cli, "new", marked(NEW[:6]), "--temperature", "0.7")
    old = scored(cli, "old", marked(OLD[:6]))
    assert "judge.temperature: 0.7 and 0.0" in cli("compare", new, old, status=2).err
    assert "note: forced: judge.temperature" in cli("compare", new, old, "--force").out


def test_one_id_with_two_inputs_is_refused(cli):
    rows = marked(NEW[:6])
    rows[2]["input"], rows[3]["input"] = "another question", " question   3\n"
    new, old = scored(cli, "new", rows), scored(cli, "old", marked(OLD[:6]))
    assert "1 id has different inputs: 2" in cli("compare", new, old, status=2).err
    forced = cli("compare", new, old, "--force", "--json").json
    assert (forced["paired"], forced["left_out"]) == (5, 1)


def test_the_gate_tells_worse_from_could_not_measure(cli):
    new, old = scored(cli, "new", marked(NEW)), scored(cli, "old", marked(OLD))
    assert "gate passed" in cli("compare", new, old, "--not-worse", "0").out
    assert "score is worse" in cli("compare", old, new, "--not-worse", "0.5", status=1).err
    dipped = scored(cli, "dipped", marked([OLD[0] - 1, *OLD[1:]]))
    assert "not ruled out" in cli("compare", dipped, old, "--not-worse", "0.1", status=3).err
    assert "not worse on any" in cli("compare", old, old, "--not-worse", "0.1").out
    cli("compare", old, old, "--not-worse", "1")
    assert "not a rate" in cli("compare", old, old, "--not-worse", "2%", status=2).err


def test_an_undecided_gate_gives_a_command_that_runs(cli):
    new, old = scored(cli, "new", marked(OLD[::-1])), scored(cli, "old", marked(OLD))
    outcome = cli("compare", new, old, "--not-worse", "0.1", status=3)
    assert "score: undecided" in outcome.out
    assert "difference of 0.100" in cli(*outcome.err.split("`")[1].split()[1:]).out


def test_what_is_no_run_is_told_from_one(cli):
    old = scored(cli, "old", marked(OLD[:2]))
    assert "it is a file" in cli("compare", "old.jsonl", old, status=2).err
    assert "no such folder" in cli("compare", "odl", old, status=2).err


def test_failed_rows_are_named_and_do_not_pass_the_gate(cli):
    new, old = scored(cli, "new", marked([None, *NEW[1:]])), scored(cli, "old", marked(OLD))
    assert "left out: 1 row failed in new (0)" in cli("compare", new, old).out
    assert "1 row failed" in cli("compare", new, old, "--not-worse", "1", status=3).err
    cli("compare", new, old, "--not-worse", "1", "--allow-failed", "1")


def test_a_question_s_turns_are_one_observation(cli):
    def twice(marks):
        return [r | {k: [r[k], r[k]] for k in ("input", "output")} for r in marked(marks)]

    flags = ("--option", "turns=each")
    turns = [scored(cli, n, twice(marks), *flags) for n, marks in (("a", NEW), ("b", OLD))]
    once = [scored(cli, n, marked(marks)) for n, marks in (("c", NEW), ("d", OLD))]
    both, single = (judge.compare_runs(*runs)["metrics"]["score"] for runs in (turns, once))
    assert both == single | {"n": 64}


def test_a_metric_that_is_not_a_mean_is_refitted():
    class Ratio:
        def metrics(self, table):
            ratio = table.columns["top"].sum() / table.columns["bottom"].sum()
            return {"ratio": judge.Metric(value=ratio, stderr=None, ci95=None, n=len(table))}

    top, bottom = np.random.default_rng(0).uniform(1, 10, (2, 40))
    table = ScoreTable({"top": top, "bottom": bottom}, np.arange(40), {})
    values = jackknife(Ratio(), table, table.clusters)[0]["ratio"]
    by_formula = mean_metric(top / bottom, Measure(), weights=bottom)
    assert values.mean() == pytest.approx(by_formula.value)
    assert values.std(ddof=1) / 40**0.5 == pytest.approx(by_formula.stderr, rel=0.02)


def test_a_run_that_has_lost_some_samples_is_refused(cli):
    new, old = scored(cli, "new", marked(NEW[:6])), scored(cli, "old", marked(OLD[:6]))
    samples = Path(old, "samples.jsonl")
    samples.write_bytes(b"".join(samples.read_bytes().splitlines(keepends=True)[:-1]))
    assert "samples.jsonl: damaged (it lacks the rows" in cli("compare", new, old, status=2).err


def test_runs_with_no_id_in_common_are_paired_by_their_inputs(cli):
    def traced(name, rows):
        return scored(cli, name, [row | {"id": f"{name}-{n}"} for n, row in enumerate(rows)])

    marks = [*OLD[:5], None, *OLD[6:]]
    by_id = judge.compare_runs(scored(cli, "a", marked(NEW)), scored(cli, "b", marked(marks)))
    new, old = traced("new", marked(NEW)), traced("old", marked([*marks, 5])[::-1])
    found = judge.compare_runs(new, old)
    assert found["metrics"]["score"]["missing"]["rows"] == 1
    assert found["metrics"] == by_id["metrics"]
    assert (found["paired"], found["failed"], found["left_out"]) == (31, 1, 2)
    assert "rows are paired by their input. Pairs go by their id in new" in found["notes"][0]
    assert "left out: 1 row only in old (old-0)" in found["notes"]
    assert cli("rank", new, old, "--json").json["tasks"][0]["n"] == 31
    index = Rows(name_runs([judge.Run(new), judge.Run(old)])).index()
    assert index["ids"] == [*(f"new-{n}" for n in range(32)), "old-0"]
    other = traced("other", marked(OLD, question="another"))
    assert "they share no id and no input" in cli("compare", new, other, status=2).err


def test_repeats_of_an_input_are_paired_in_order_and_count_as_one_question(cli):
    def trials(name, marks, times):
        rows = marked(marks) * times
        return scored(cli, name, [row | {"id": f"{name}-{n}"} for n, row in enumerate(rows)])

    once = cli("compare", trials("a", NEW, 1), trials("b", OLD, 1), "--json").json
    found = cli("compare", trials("new", NEW, 3), trials("old", OLD, 2), "--json").json
    assert (found["paired"], found["left_out"]) == (64, 32)
    assert "its repeats in order" in found["notes"][0]
    assert found["metrics"]["score"]["ci95"] == pytest.approx(
        once["metrics"]["score"]["ci95"], abs=0.05
    )


def test_a_simulated_user_may_word_one_scenario_otherwise(cli):
    def simulated(name, words, scenario):
        return scored(cli, name, marked(OLD[:6], words, user_scenario=lambda n: f"{scenario} {n}"))

    new, old = simulated("new", "Hi!", "refund"), simulated("old", "Hello", "refund")
    assert cli("compare", new, old, "--json").json["paired"] == 6
    assert len(Rows(name_runs([judge.Run(new), judge.Run(old)]))) == 6
    other = simulated("other", "Hi!", "cancel")
    assert "6 ids have different inputs" in cli("compare", new, other, status=2).err
