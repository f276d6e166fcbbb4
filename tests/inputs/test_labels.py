from pathlib import Path

import pytest

from judge.errors import InputError
from judge.inputs.labels import PREFERENCES, read_labels
from judge.runs.run import Run
from judge.service.labelling import Labelling
from judge.types import RATE, Measure
from tests.support.files import rows, write_jsonl


def read(text, measure=RATE):
    Path("labels.csv").write_text(text, encoding="utf-8")
    return read_labels("labels.csv", measure, PREFERENCES)


def test_labels_as_people_type_them():
    text = "ID;Label;Note\n1;Output;\n2;0,25;close\n3;;later\n4; 75% ;\n1;TIE;second opinion\n"
    assert read(text) == {"1": [1, 0.5], "2": [0.25], "4": [0.75]}


@pytest.mark.parametrize("cell", ["2", "A", "nan", "inf", "-0.5"])
def test_a_label_off_the_scale_is_named(cell):
    with pytest.raises(InputError, match=f"line 2: the label '{cell}' is not a number from 0 to 1"):
        read(f"id,label\n1,{cell}\n")


def test_a_comma_that_may_group_thousands_is_not_guessed():
    with pytest.raises(InputError, match="1,250"):
        read("id;label\n1;1,250\n", Measure(0, 2000))


@pytest.mark.parametrize("command", ["score", "audit"])
def test_labels_of_other_answers_or_swapped_sides_are_refused(cli, server, command):
    pairs = rows(12, baseline="rival")
    cli("score", write_jsonl("p.jsonl", pairs), "--out", "run")
    labelling = Labelling(Run("run"), Path("l.jsonl"), questions=12, seed=0)
    for place in range(12):
        labelling.label(place, place % 5)
    assert "win_rate_corrected" in cli("score", "p.jsonl", "--labels", "l.jsonl").out
    calls = len(server.calls)

    write_jsonl("other.jsonl", [*pairs[:11], pairs[11] | {"output": "new"}])
    said = cli(command, "other.jsonl", "--labels", "l.jsonl", status=2).err
    assert "1 row was labelled (11) on other questions or answers" in said
    write_jsonl("swap.jsonl", [p | {"output": "rival", "baseline": p["output"]} for p in pairs])
    assert "other way round" in cli(command, "swap.jsonl", "--labels", "l.jsonl", status=2).err
    assert len(server.calls) == calls
