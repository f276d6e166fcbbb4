from pathlib import Path

import pytest

from judge.inputs.numbers import number_in


@pytest.mark.parametrize(
    ("cell", "number"),
    [("0,5", 0.5), ("-12,25", -12.25), ("0,125", 0.125), ("1200,125", 1200.125)]
    + [("\uff10\uff0e\uff15", 0.5), ("1,5E-3", 0.0015), (3, 3)]
    + [(cell, None) for cell in ("1,200", "50%", "1_0", "nan", "inf", "", True, None, 10**400)]
    + [("70\u00b9", None), ("$2.50", None)],
)
def test_a_cell_gives_its_number_unless_that_is_unclear(cell, number):
    assert number_in(cell) == number


def test_each_kind_of_number_takes_its_own_marks():
    assert number_in(" $0.02", "dollars") == 0.02
    assert number_in("12,5 %", "share") == 0.125
    assert number_in("1.200", "count") == number_in("1,200", "count") == 1200


def test_checks_read_a_spreadsheet_with_decimal_commas(cli):
    Path("rows.csv").write_text("input;output;latency;reward\nA?;a;0,5;0,75\nB?;b;2,25;25%\n")
    Path("checks.toml").write_text(
        '[checks.quick]\nmax_latency = 1\n[checks.reward]\nscore_column = "reward"\n'
    )
    metrics = cli("score", "rows.csv", "--checks", "checks.toml", "--json").json["metrics"]
    assert (metrics["quick"]["value"], metrics["reward"]["value"]) == (0.5, 0.5)
