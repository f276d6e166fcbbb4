import sys
from importlib import import_module

import pytest

from tests.support.files import read_jsonl, rows, write_jsonl

MODULE = """
from pydantic import BaseModel
from judge.plugins import *

class Echo(Backend):
    async def send(self, request):
        return Reply(text=f"Rating: [[{request.model}]]")

class Short:
    measures = {"short": Measure(0, 1, rate=True)}

    class Options(BaseModel):
        most: int = 100

    def __init__(self, setup, method):
        self.most = setup.options["most"]

    async def score(self, sample, caller):
        return Score({"short": len(sample.output[-1]) <= self.most})

class Judged(SingleScorer):
    measures = {"score": Measure(1, 10)}
    rubric = "quality"

    def __init__(self, setup, method):
        super().__init__(setup.rubrics["judge"], method)

class Faulty:
    measures = {"fine": Measure(0, 1, rate=True)}

    async def score(self, sample, caller):
        return FAULTS.get(sample.id, lambda: Score({"fine": 1}))()

FAULTS = {
    "0": lambda: 1 / 0,
    "1": lambda: Score({"fien": 1}),
    "2": lambda: Score({"fine": float("nan")}),
    "3": lambda: Score({"fine": 7}),
    "4": lambda: {"fine": 1},
}

class Whole(Benchmark):
    name = "whole"
    measures = Short.measures

    @classmethod
    def load(cls, job, add):
        add(Sample(id="1", input=["q"], output=["a"]))
        return Setup(options={"most": 1})

    def scorer(self, method):
        return Short(self.setup, method)
"""

ENTRY_POINTS = """
[judge.backends]
echo = acme:Echo
openai = acme:Echo
wrong = acme:Short
broken = missing_module:Echo
[judge.scorers]
short = acme:Short
judged = acme:Judged
faulty = acme:Faulty
[judge.benchmarks]
whole = acme:Whole
misnamed = acme:Whole
"""


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    info = tmp_path / "site" / "acme-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (info.parent / "acme.py").write_text(MODULE)
    monkeypatch.syspath_prepend(info.parent)
    write_jsonl("p.jsonl", rows(20))
    yield
    sys.modules.pop("acme", None)


@pytest.mark.parametrize(
    ("flags", "metric", "value"),
    [
        (("--judge", "echo:7"), "score", 7),
        (("--bench", "short", "--option", "most=8"), "short", 0.5),
        (("--bench", "judged", "--judge", "echo:3"), "score", 3),
        (("--bench", "whole"), "short", 1),
    ],
)
def test_each_kind_scores_and_replays(cli, flags, metric, value):
    summary = cli("score", "p.jsonl", *flags, "--json", "--out", "run").json
    assert summary["metrics"][metric]["value"] == value
    cli("replay", "run")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--judge", "eco:7"), "Did you mean 'echo'"),
        (("--judge", "wrong:7"), "not a subclass of Backend"),
        (("--judge", "broken:7"), "missing_module"),
        (("--bench", "misnamed"), "name = 'misnamed'"),
        (("--bench", "short", "--option", "mots=1"), "unknown option"),
    ],
)
def test_mistakes_are_named(cli, flags, words):
    assert words in cli("score", "p.jsonl", *flags, status=2).err


def test_an_edited_or_upgraded_plug_in_has_another_fingerprint_and_can_be_a_check(cli, tmp_path):
    (tmp_path / "c.toml").write_text('[checks.own]\nscorer = "short"\nmost = 8\nat_least = 1')

    def summary():
        sys.modules.pop("acme", None)
        return cli("score", "p.jsonl", "--checks", "c.toml", "--json").json

    first = summary()
    assert first["metrics"]["passed"]["value"] == 0.5
    (tmp_path / "site/acme.py").write_text(MODULE + "\nEDITED = True\n")
    edited = summary()
    (tmp_path / "site/acme-1.0.dist-info/METADATA").write_text("Name: acme\nVersion: 1.1\n")
    assert len({each["fingerprint"] for each in (first, edited, summary())}) == 3


def test_a_plug_in_cannot_replace_what_is_built_in(cli, server):
    cli("score", "p.jsonl")
    assert len(server.calls) == 20
    assert "acme" not in sys.modules


def test_a_fault_in_a_scorer_fails_its_row_and_is_named(cli):
    done = cli("score", "p.jsonl", "--bench", "faulty", "--json", "--out", "run", status=3)
    assert done.json["failures"] == {"scorer_error": {"count": 5, "ids": list("01234")}}
    assert done.json["metrics"]["fine"]["n"] == 15
    assert "row 0: the scorer raised ZeroDivisionError" in done.err
    why = ["(in <lambda>, acme.py)", "Did you mean 'fine'", "not a finite", "from 0 to 1", "dict"]
    for words, result in zip(why, read_jsonl("run/results.jsonl"), strict=False):
        assert words in result["failure"]["message"]
    cli("replay", "run")


def test_the_import_paths_that_the_first_release_documented_still_work():
    from judge import plugins

    paths = {
        "benchmarks.base": ["Benchmark", "Setup", "parse_options"],
        "benchmarks.plain": ["joined_samples"],
        "inputs.columns": ["Columns"],
        "settings": ["Strict"],
        "types": ["RATE", "Score", "Reply"],
        "backends.base": ["Backend"],
    }
    for module, names in paths.items():
        for name in names:
            assert getattr(import_module(f"judge.{module}"), name) is getattr(plugins, name)
