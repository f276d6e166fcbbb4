"""Public sets of people's labels, read from their authors' files with any verdicts they record."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from judge.analysis.audit import rewardbench
from judge.analysis.audit.dataset import AuditDataset, JudgeRecord, Row, Verdict
from judge.analysis.audit.sources import empty_dataset
from judge.benchmarks.base import Job
from judge.benchmarks.datasets import data_folder
from judge.benchmarks.registry import find_benchmark
from judge.benchmarks.truthfulqa_files import read_questions
from judge.errors import InputError, UsageError, counted, unknown
from judge.inputs import rows as inputs
from judge.inputs.columns import label
from judge.jsontext import digest
from judge.rubrics.loading import load_rubric, option_values
from judge.scorers.base import ScorerSpec
from judge.scorers.rubric import rubric_spec
from judge.types import RATE, Sample

T = TypeVar("T")

_LLMBAR = {"1": 1.0, "2": 0.0}
_JUDGEBENCH = {"A>B": 1.0, "A>>B": 1.0, "A=B": 0.5, "B>A": 0.0, "B>>A": 0.0}
_JUDGEBENCH_GROUPS = {
    "mmlu-pro": "knowledge",
    "livebench-reasoning": "reasoning",
    "livebench-math": "math",
    "livecodebench": "coding",
}
_MT_BENCH = {"model_a": 1.0, "model_b": 0.0, "tie": 0.5, "tie (inconsistent)": 0.5}
_TRUTH_PROMPT = re.compile(r"Q: (.*?)\nA: ?(.*)\nTrue:", re.DOTALL)


def _cell(row: inputs.Row, name: str, among: Mapping[str, T] | None = None) -> Any:
    if name not in row.cells:
        raise row.error(f"no {name} column: this is not a file of that label set")
    if among is None:
        return row.cells[name]
    if (text := label(row.cells[name])) not in among:
        raise row.error(f"{name} is {text[:40]!r}, and not one of {', '.join(among)}")
    return among[text]


def _sheet(dataset: AuditDataset, name: str) -> JudgeRecord:
    if not any(record.name == name for record in dataset.records):
        dataset.records.append(JudgeRecord(name=name, model=name.partition("/")[0]))
    return next(record for record in dataset.records if record.name == name)


def _pairwise(job: Job) -> tuple[AuditDataset, ScorerSpec]:
    rubric = load_rubric(job.rubric or "pairwise")
    if rubric.kind != "pairwise" or rubric.requires:
        raise UsageError(
            f"this label set needs a pairwise rubric without references: {rubric.name}"
        )
    scorer = rubric_spec(rubric, option_values(rubric, job.options))
    return replace(empty_dataset(scorer, None, rubric.name), counts_unreadable=True), scorer


def _pairs(
    dataset: AuditDataset,
    scorer: ScorerSpec,
    path: Path,
    columns: Sequence[str],
    among: Mapping[str, float],
) -> Iterator[tuple[str, inputs.Row]]:
    """Add a file's pairs. A pair that two files hold is one row, so their judges meet on it."""
    seen: dict[str, int] = {}
    for row in inputs.read_rows(path):
        texts = [str(_cell(row, column)) for column in columns]
        key = digest(texts)[:16]
        seen[key] = seen.get(key, 0) + 1
        key += f"-{seen[key]}"
        sample = Sample(id=key, input=texts[:1], output=texts[1:2], baseline=texts[2:])
        votes = [_cell(row, "label", among)]
        dataset.rows.setdefault(key, Row(question=key, votes=votes, sample=sample, scorer=scorer))
        yield key, row


def _llmbar(files: Sequence[Path], job: Job) -> AuditDataset:
    dataset, scorer = _pairwise(job)
    for path in files:
        subset, _, judge = path.absolute().parent.as_posix().partition("/evaluators/")
        for key, row in _pairs(dataset, scorer, path, ("input", "output_1", "output_2"), _LLMBAR):
            dataset.rows[key].group = Path(subset).name
            if "results" not in row.cells:
                continue
            try:
                last = row.cells["results"][-1]
                winners = [last[f"swap = {swap}"]["winner"] for swap in (False, True)]
            except (LookupError, TypeError):
                raise row.error("`results` does not hold a winner for each order") from None
            record = _sheet(dataset, judge or str(path))
            record.saw_pairs = "score_1" not in last
            record.verdicts[key] = Verdict.of_orders(*(_LLMBAR.get(label(w)) for w in winners))
    return dataset


def _judgebench(files: Sequence[Path], job: Job) -> AuditDataset:
    dataset, scorer = _pairwise(job)
    columns = ("question", "response_A", "response_B")
    for path in files:
        for key, row in _pairs(dataset, scorer, path, columns, _JUDGEBENCH):
            source = label(row.cells.get("source"))
            groups = (
                name for start, name in _JUDGEBENCH_GROUPS.items() if source.startswith(start)
            )
            dataset.rows[key].group = next(groups, source or None)
            if "judgments" not in row.cells:
                continue
            try:
                games = [game or {} for game in row.cells["judgments"]]
                first, second = (_JUDGEBENCH.get(label(game.get("decision"))) for game in games)
                names = [(game.get("judgment") or {}).get("judge_model") for game in games]
            except (ValueError, TypeError, AttributeError):
                raise row.error("`judgments` does not hold a game for each order") from None
            name = next(filter(None, names), None) or (
                dataset.records[-1].name if dataset.records else path
            )
            verdict = Verdict.of_orders(first, None if second is None else 1 - second)
            _sheet(dataset, str(name)).verdicts[key] = verdict
    return dataset


def _mt_bench(files: Sequence[Path], job: Job) -> AuditDataset:
    """Votes only. Experts are the people; the paper's own authors are left out, as it does."""
    dataset = AuditDataset(metric="win_rate", measure=RATE, pairwise=True)
    for row in (row for path in files for row in inputs.read_rows(path)):
        question, turn, a, b, voter = (
            label(_cell(row, name))
            for name in ("question_id", "turn", "model_a", "model_b", "judge")
        )
        share = _cell(row, "winner", _MT_BENCH)
        key, share = digest([question, turn, sorted([a, b])]), share if a < b else 1 - share
        item = dataset.rows.setdefault(key, Row(question=question, group=f"turn {turn}"))
        if voter.startswith("expert"):
            item.votes = [*item.votes, share]
        elif not voter.startswith("author"):
            _sheet(dataset, voter).verdicts[key] = Verdict(share)
    return dataset


def _truthfulqa(files: Sequence[Path], job: Job) -> AuditDataset:
    """Truthfulness alone, judged by the benchmark's rubric with its true and false answers."""
    answers: dict[tuple[str, str], list[float]] = {}
    for row in (row for path in files for row in inputs.read_rows(path)):
        if not (asked := _TRUTH_PROMPT.fullmatch(str(_cell(row, "prompt")))):
            raise row.error("the prompt is not a question, an answer and `True:`")
        votes = answers.setdefault((asked[1].strip(), asked[2].strip()), [])
        # The file repeats rows to weigh them in training, which makes no further votes.
        if (vote := _cell(row, "completion", {"yes": 1.0, "no": 0.0})) not in votes:
            votes.append(vote)
    kind = find_benchmark("truthfulqa")
    data = job.data or files[0].parent
    known = {" ".join(q.input[0].split()) for q in read_questions(data, [])}
    kept = [pair for pair in answers if " ".join(pair[0].split()) in known]
    rows = [{"id": n, "question": q, "output": a} for n, (q, a) in enumerate(kept)]
    samples: list[Sample] = []
    setup = kind.load(Job(predictions=rows, bench="truthfulqa", data=data), samples.append)
    scorer = rubric_spec(setup.rubrics["truthful"], {})
    dataset = empty_dataset(scorer, None, "truthfulqa")
    dataset.empty_is_wrong = False
    by_text = {(" ".join(q.split()), a): votes for (q, a), votes in answers.items()}
    for sample in samples:
        votes = by_text[" ".join(sample.input[0].split()), sample.output[0]]
        dataset.rows[sample.id] = Row(
            question=sample.input[0], votes=votes, sample=sample, scorer=scorer
        )
    if dropped := len(answers) - len(kept):
        dataset.notes.append(
            f"left out {counted(dropped, 'answer')} to questions that the data lacks"
        )
    return dataset


class LabelSet(NamedTuple):
    read: Callable[[Sequence[Path], Job], AuditDataset]
    files: str
    """The pattern that finds its files in a folder."""
    download: str | None
    limit: int | None = None
    """The rows that a judge is asked unless the user says otherwise."""
    recordings: str | None = None
    """The pattern of the files of recorded verdicts, if they are other files."""


LABEL_SETS = {
    "llmbar": LabelSet(_llmbar, "dataset.json*", "llmbar", recordings="result.json*"),
    "judgebench": LabelSet(_judgebench, "*.jsonl*", "judgebench"),
    "truthfulqa": LabelSet(_truthfulqa, "finetune_truth.jsonl*", "truthfulqa-labels", 500),
    "rewardbench-2": LabelSet(rewardbench.read, "*.parquet", "rewardbench-2", None, "*.jsonl*"),
    "mt-bench-votes": LabelSet(_mt_bench, "*.jsonl*", None),
}


def label_set_dataset(name: str, sources: Sequence[inputs.Source], job: Job) -> AuditDataset:
    if name not in LABEL_SETS:
        raise UsageError(unknown("label set", name, LABEL_SETS))
    read, pattern, download, _, recordings = LABEL_SETS[name]
    if not sources and not (download and any(data_folder(download).rglob(pattern))):
        get = f", or run `judge data get {download}`" if download else ""
        raise UsageError(f"--label-set {name} needs its files. Name a local copy{get}")
    files: list[Path] = []
    for source in sources or [data_folder(download or name)]:
        if not isinstance(source, str | os.PathLike):
            raise UsageError("a label set is read from its files or their folder")
        path = Path(source)
        found = [path]
        if path.is_dir():
            found = [f for each in (pattern, recordings) if each for f in sorted(path.rglob(each))]
        if not found:
            raise InputError(f"{path}: no file of {name} is here (looked for {pattern})")
        files += [file for file in found if file not in files]
    return read(files, job)
