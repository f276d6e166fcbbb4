import csv
import gzip
import io
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.benchmarks.base import Job
from judge.benchmarks.job import load_job
from judge.errors import InputError
from judge.inputs.formats import json as json_format
from judge.inputs.text import MAX_ROW_CHARS

ROWS = [
    {"id": 7, "input": "Café; or tea?", "output": 'Say "tea",\nplease', "topic": "drink"},
    {"id": 8, "input": "Anything else?", "output": "", "topic": "food"},
]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def load(predictions, **job):
    samples = []
    load_job(Job(predictions=predictions, **job), samples.append)
    return samples


def saved(content, name="preds"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def as_csv(delimiter=",", header=None, rows=ROWS):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerows([header or rows[0], *(row.values() for row in rows)])
    return text.getvalue()


FORMS = {
    "jsonl": JSONL,
    "bom, crlf, blank lines": "\ufeff\r\n" + JSONL.replace("\n", "\r\n\r\n"),
    "cr": JSONL.replace("\n", "\r"),
    "joined files": "\ufeff" + JSONL.replace("}\n{", "}\n\ufeff{"),
    "utf-16": JSONL.encode("utf-16"),
    "utf-16 without a mark": JSONL.encode("utf-16-le"),
    "gzip": gzip.compress(JSONL.encode()),
    "array": json.dumps(ROWS, indent=2),
    "wrapped": json.dumps({"model": "m", "data": ROWS}),
    "printed objects": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "float ids": JSONL.replace(": 7,", ": 7.0,"),
    "other names": JSONL.replace('"input"', '"Prompt"').replace('"output"', '"Model Response"'),
    "csv": as_csv(),
    "excel csv": as_csv(";").replace("\n", "\r\n").encode("cp1252"),
    "excel unicode text": as_csv("\t").replace("\n", "\r\n").encode("utf-16"),
    "sep line": "sep=;\n" + as_csv(";"),
    "title and blank rows": "Results, final,,\n,,,\n" + as_csv() + ",,,\n\n",
    "header spelling": as_csv(header=[" ID", "Question ", "COMPLETION", "topic"]),
    "empty column": as_csv(header=[*ROWS[0], ""]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_samples(form):
    assert load(saved(FORMS[form])) == load(ROWS)
    assert load(ROWS)[0].to_json() == {
        "id": "7",
        "input": ["Café; or tea?"],
        "output": ['Say "tea",\nplease'],
        "metadata": {"topic": "drink"},
    }


def test_a_tsv_that_quotes_nothing():
    assert load(saved('input\toutput\nq\t"Hi" she said\n'))[0].output == ['"Hi" she said']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("input,output\n", "no rows"),
        (JSONL + '{"id": 9, "input": "cut', "line 3: not valid JSON"),
        ('{"id": 1, "input": "a", "output": "b"\n' + JSONL, "line 1: not valid JSON"),
        (JSONL + "oops\n", "line 3: not valid JSON"),
        (json.dumps(ROWS, indent=1).replace('"food"', "food"), "line 12: not valid JSON"),
        (json.dumps(ROWS)[:-1], "never closed"),
        (JSONL + "3\n", "line 3: a row must be an object"),
        (JSONL + JSONL.replace(": 7,", ': "7",'), "line 3: duplicate id '7', first seen on line 1"),
        ('{"task_id": 1, "input": "a", "output": "b"}\n' * 2, "add --field cluster=task_id"),
        (JSONL + '{"input": "a", "output": "b"}', "line 3: the row has no id"),
        (JSONL + '{"id": 9, "input": "a", "reply": "b"}', "line 3: no output column.*reply"),
        ('{"id": 9, "output": "b"}', "line 1: no input column"),
        ('{"input": "a", "output": null}', "line 1: the output column is null"),
        ('{"input": "a", "output": "b", "response": "c"}', "line 1: ambiguous.*--field output="),
        ('{"input": "a", "output": "b", "output": "c"}', "appears twice"),
        ('{"input": "a", "output": ["b", "c"]}', "2 turns and the input has 1"),
        ('{"input": "a", "choices": [{"turns": ["b"]}, {"turns": ["c"]}]}', "2 choices"),
        ('{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}', "only text"),
        (JSONL.encode() + b'{"input": "\xe9"}', "line 3: not UTF-8"),
        ("input,output\nпривет,мир\n".encode("cp1251"), "line 2: not UTF-8"),
        ("input,output\na,b\nc,d,e\n", "line 3: 3 cells"),
        ('input,output\na,"b\nc,d\n', "line 2: a quoted cell"),
        ("input,output,output\na,b,c\n", "two columns"),
        ("input,output\na,b\nTotal\n", "line 3: no output column"),
        (gzip.compress(JSONL.encode(), mtime=0)[:-12], "preds: "),
        (b"PK\x03\x04....", "Excel"),
        ('{"input": "a", "output": "b", "x": ' + "[" * 99 + "]" * 99 + "}", "line 1.*nested"),
        ('{"x": ' + "[" * 99_999, "line 1.*nested"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_bad_input_names_the_line_and_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        load(saved(content))


@pytest.mark.parametrize("frame", ['{{"input": "a", "output": "{}"}}', "input,output\na,{}"])
def test_a_row_over_the_limit_is_refused(frame):
    with pytest.raises(InputError, match="over the limit"):
        load(saved(frame.format("x" * (MAX_ROW_CHARS + 1))))


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": chat("q1", "a1", "q2", "a2")},
        {"messages": json.dumps(chat("q1", "a1", "q2", "a2"))},
        {"messages": chat("q1", "a1", [{"type": "text", "text": "q2"}]), "response": "a2"},
        {"prompt": chat("q1", "a1", "q2"), "completion": chat("", "a2")[1:]},
        {
            "input": chat("q1", "a1", "q2"),
            "response": {"choices": [{"message": {"content": "a2"}}]},
        },
        {"turns": ["q1", "q2"], "choices": [{"index": 0, "turns": ["a1", "a2"]}]},
    ],
)
def test_every_shape_of_conversation(row):
    (sample,) = load([row])
    assert (sample.input, sample.output) == (["q1", "q2"], ["a1", "a2"])


def test_turns_scored_apart_share_a_cluster_and_keep_their_references():
    row = {"id": 5, "input": ["q1", "q2"], "output": ["a1", "a2"], "reference": ["r1", "r2"]}
    turns = load([row], options={"turns": "each"})
    assert [(s.id, s.cluster, s.output, s.references) for s in turns] == [
        ("5:1", "5", ["a1"], ["r1"]),
        ("5:2", "5", ["a1", "a2"], ["r2"]),
    ]


def test_fields_choose_columns_and_reach_into_cells():
    row = {"q": "a", "output": "ignored", "result": {"texts": ["b"]}}
    (sample,) = load([row], fields={"input": "Q", "output": "result.texts.0"})
    assert (sample.input, sample.output) == (["a"], ["b"])
    with pytest.raises(InputError, match="--field reference=nope"):
        load(ROWS, fields={"reference": "nope"})


def test_alpacas_instruction_and_input_are_one_request():
    rows = [{"instruction": "Sum.", "input": text, "output": "3"} for text in ("1 2", "")]
    assert [sample.input for sample in load(rows)] == [["Sum.\n\n1 2"], ["Sum."]]


def test_a_baseline_is_matched_by_id_in_any_order_and_type():
    baseline = saved("ID;Response\n8;eight\n9;nine\n7;seven\n", "baseline.csv")
    assert [sample.baseline for sample in load(ROWS, baseline=baseline)] == [["seven"], ["eight"]]


def test_without_ids_a_baseline_is_matched_by_input():
    baseline = [{"instruction": row["input"], "output": row["topic"]} for row in reversed(ROWS)]
    assert [sample.baseline for sample in load(ROWS, baseline=baseline)] == [["drink"], ["food"]]


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ([{"id": 7, "output": "x"}, {"id": 9, "output": "x"}], "line 2: unmatched.*'8'"),
        ([{"output": "x"}, {"output": "y"}], "has no ids"),
        ([{"id": 7, "input": "Another question", "output": "x"}], "another input"),
        ([{"id": 7, "note": "x"}], "no output column"),
    ],
)
def test_a_baseline_that_does_not_fit(baseline, message):
    with pytest.raises(InputError, match=message):
        load(saved(JSONL), baseline=baseline)


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\r\x00\ufeff"), max_size=20)


@given(
    st.lists(st.tuples(TEXTS.filter(bool), TEXTS), min_size=1, max_size=4), st.sampled_from(",;\t")
)
def test_any_text_survives_any_format(monkeypatch, pairs, delimiter):
    monkeypatch.setattr(json_format, "_CHUNK", 7)
    rows = [{"id": n, "input": q, "output": a} for n, (q, a) in enumerate(pairs)]
    for content in (as_csv(delimiter, rows=rows), json.dumps(rows), json.dumps(rows, indent=1)):
        assert [(s.input[0], s.output[0]) for s in load(saved(content))] == pairs


@given(st.sampled_from(sorted(FORMS)), st.integers(0, 150), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(form, place, noise):
    data = Path(saved(FORMS[form])).read_bytes()
    with suppress(InputError):
        assert load(saved(data[:place] + noise + data[place + 2 :]))
