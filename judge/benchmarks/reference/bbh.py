"""`bbh`: BIG-Bench Hard, answered directly or by chain of thought."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Literal

from judge.benchmarks.base import Setup
from judge.benchmarks.common.prompt_format import Sampling
from judge.benchmarks.reference.base import Graded, GradedOptions, graded
from judge.benchmarks.reference.dataset import Dataset
from judge.benchmarks.reference.loader import Loaded
from judge.benchmarks.reference.rows import Line, files_in, folder_of
from judge.calls.caller import Caller
from judge.errors import InputError, counted
from judge.files import read_text
from judge.inputs.columns import Columns
from judge.inputs.rows import Row, Source, read_rows, source_name, source_stem
from judge.jsontext import Json
from judge.scorers.base import Method
from judge.scorers.extraction import chosen, final_number, undecorated, visible
from judge.scorers.statements import OR, own_answer, statements, without_markup
from judge.stats.sampling import mean_over_groups
from judge.stats.table import ScoreTable
from judge.types import RATE, Measure, Metric, Sample, Score

PHRASE = "So the answer is "
LEAD = "Let's think step by step."

_NOTHING_LOOSE = "no_flexible_answer"
_OPTION = re.compile(r"^\(([A-Z])\) (.*)", re.MULTILINE)
_SIZES = re.compile(r"_(three|five|seven)_objects$")
_RUN_SUFFIX = re.compile(r"_few_shot_template.*")


class Options(GradedOptions):
    mode: Literal["cot", "direct"] | None = None
    """To generate: `cot`. To score: what the predictions show."""


def stated(text: str) -> str | None:
    _, found, answer = text.partition(PHRASE)
    return answer.strip().removesuffix(".") if found else None


def _loosely(text: str, sample: Sample) -> bool | None:
    """For chat replies: any wording of the answer line, a box, Markdown, and an option's text.

    None if the reply gives no answer.
    """
    reference, text = sample.references[0], own_answer(text)
    if re.fullmatch(r"\([A-Z]\)", reference):
        listed = dict(_OPTION.findall("".join(sample.input)))
        options = listed if reference[1] in listed else dict.fromkeys(ascii_uppercase, "")
        index = chosen(text, list(options), list(options.values()))
        return None if index is None else list(options)[index] == reference[1]
    stated = [statement.text for statement in statements(text)]
    line = undecorated(next(iter(stated), text.strip().rpartition("\n")[2]))
    if re.fullmatch(r"-?[0-9]{1,30}", reference):
        number = final_number(text if stated else line)
        return None if number is None else number == int(reference)
    if re.search(r"\w", reference):  # else brackets, which are the answer itself
        line = undecorated(re.sub("[{}]", "", without_markup(line)))
    if reference.isalpha() and not re.match(rf"(?i)\w+,? {OR} ", line):
        line = re.split(r"[.,:!] ", line)[0]
    return undecorated(line).casefold().split() == reference.casefold().split() if line else None


class Data(Dataset):
    download = "bbh"
    Options = Options
    stratify_by = "task"
    files = ("tasks/*.json", "bbh/*.json", "*.json")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.signs: Counter[str] = Counter()
        self._prompt_file = cache(self._read_prompt_file)

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        return _task_rows(files_in(source, *self.files), "examples", columns)

    def prediction_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        folder = folder_of(source)
        if folder and (folder / "cot").is_dir() and (folder / "direct").is_dir():
            if not self.options.mode:
                raise InputError(f"{folder} holds cot/ and direct/. Choose with --option mode=cot")
            source = folder / self.options.mode
        return _task_rows(files_in(source, "*.json", "*.jsonl"), "outputs", columns)

    def complete(self, question: Sample, gold: Any) -> None:
        super().complete(question, gold)
        question.metadata.setdefault("task", "(none)")

    def notice(self, prediction: Line) -> None:
        said = prediction.question.metadata.get("mode")
        self.signs[
            said
            if said in ("cot", "direct")
            else "phrase"
            if PHRASE in str(prediction.output)
            else "bare"
        ] += 1

    @property
    def mode(self) -> str:
        """What the rows record, else chain of thought if a tenth of them have its phrase."""
        if self.options.mode:
            return str(self.options.mode)
        if self.signs["cot"] and self.signs["direct"]:
            raise InputError(
                "the predictions mix direct and chain-of-thought answers. Score them apart"
            )
        by_phrase = "cot" if 9 * self.signs["phrase"] >= self.signs["bare"] else "direct"
        return "direct" if self.signs["direct"] else "cot" if self.signs["cot"] else by_phrase

    def vote(self, sample: Sample) -> str | None:
        return _answer(visible(sample.output[-1]), self.mode)

    def recorded(self) -> Json:
        return {"mode": self.mode}

    def default_shots(self, question: Sample) -> int:
        return len(self.examples(question))

    def preamble(self, question: Sample) -> str:
        return self._prompt_file(question.metadata["task"])[0]

    def examples(self, question: Sample) -> Sequence[Sample]:
        return self._prompt_file(question.metadata["task"])[1]

    def _read_prompt_file(self, task: str) -> tuple[str, list[Sample]]:
        given = Path(source_name(self.data or "")).expanduser()
        paths = (folder / "cot-prompts" / f"{task}.txt" for folder in (given, *given.parents[:2]))
        if not (path := next(filter(Path.is_file, paths), None)):
            return "", []
        about, *blocks = re.split(r"\n\nQ: ", read_text(path).split("-----\n", 1)[-1].strip())
        examples = []
        for block in blocks:
            asked, _, steps = block.partition(f"\nA: {LEAD}")
            if (answer := stated(steps)) is None:
                raise InputError(f"{path}: an example lacks {LEAD!r} or {PHRASE.strip()!r}")
            examples.append(
                Sample(
                    id="",
                    input=[asked],
                    output=[],
                    references=[answer],
                    metadata={"solution": steps},
                    origin=str(path),
                )
            )
        return about, examples

    def prompt(self, question: Sample) -> str:
        form = (
            "An option is given as its letter in round brackets. "
            if "\n(A)" in question.input[0]
            else ""
        )
        if self.mode == "cot":
            return f'{question.input[0]}\n\n{form}Think step by step, and end with "{PHRASE}X."'
        return f"{question.input[0]}\n\n{form}Reply with the answer alone."

    def plain_prompt(self, question: Sample) -> str:
        return f"Q: {question.input[0]}\nA:" + (f" {LEAD}" if self.mode == "cot" else "")

    def solution(self, example: Sample, *, chat: bool) -> str:
        answer = example.references[0]
        return (
            str(example.metadata.get("solution", f"{PHRASE}{answer}."))
            if self.mode == "cot"
            else answer
        )

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(max_tokens=1024 if self.mode == "cot" else 128, stop=("\n\nQ:", "\nQ:"))


def _task_rows(files: list[Source], key: str, columns: Columns) -> Iterator[Row]:
    """Upstream's file of one task, whose rows are known by their position, or any table."""
    for file in files:
        task = _RUN_SUFFIX.sub("", source_stem(file))
        for row in read_rows(file, () if ".json" in source_name(file) else columns.expected):
            if not isinstance(items := row.cells.get(key), list) or not all(
                isinstance(i, dict) for i in items
            ):
                yield row
                continue
            for index, item in enumerate(items):
                cells = item | {"id": f"{task}/{index}", "task": task}
                prompt = str(item.get("input", ""))
                if key == "outputs" and "Q: " in prompt:
                    cells["mode"] = "cot" if prompt.rstrip().endswith(LEAD) else "direct"
                    cells["input"] = re.split(r"(?:^|\n\n)Q: ", prompt)[-1].rpartition("\nA:")[0]
                yield Row(f"{source_name(file)}, {key}[{index}]", cells)


def _answer(text: str, mode: str) -> str | None:
    return stated(text) if mode == "cot" else text.strip() or None


class BBH(Graded):
    name = "bbh"
    prompt_format = Data
    other_measures = ("accuracy_flexible",)
    counts = {**Graded.counts, _NOTHING_LOOSE: "no_flexible_answer_found"}

    @classmethod
    def adjust(cls, setup: Setup, dataset: Data, loaded: Loaded) -> Setup:
        how = {"cot": "chain of thought", "direct": "direct answers"}[dataset.mode]
        notes = [f"mode={dataset.mode} ({how}); accuracy is the mean over the task files"]
        begun = Counter(q.metadata["task"] for q in loaded.answered)
        if thinned := {q.metadata["task"] for q in loaded.left_out} & begun.keys():
            sizes = sorted({begun[task] for task in thinned})
            each = f"{sizes[0]}" if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]}"
            notes.append(
                f"subsampled: {each} of the questions in each of {counted(len(thinned), 'task')}"
            )
        options = setup.options | {"mode": dataset.mode}
        return replace(setup, options=options, notes=[*notes, *setup.notes])

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("task",)

    @property
    def measures(self) -> dict[str, Measure]:
        return super().measures | {"accuracy_sizes_merged": RATE}

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        text, reference = visible(sample.output[-1]), sample.references[0]
        answer = _answer(text, self.options.mode)
        right = answer == reference
        flexible = right or _loosely(text, sample)
        score = graded(answer, right, accuracy_flexible=bool(flexible))
        if flexible is None and self.setup.parser > 1:
            score.values[_NOTHING_LOOSE] = 1.0
        return score

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        found = super().metrics(table)
        means = {name: mean_over_groups(table, name, RATE, "task", {}) for name in found}
        tasks = [task for task, _ in table.split("task")]
        families = Counter(_SIZES.sub("", task) for task in tasks)
        if len(families) < len(tasks):  # the paper's 23 tasks
            shares = {task: 1 / families[_SIZES.sub("", task)] for task in tasks}
            means["accuracy_sizes_merged"] = mean_over_groups(
                table, "accuracy", RATE, "task", shares
            )
        return found | {name: mean for name, mean in means.items() if mean}

    def describe(self, method: Method, table: ScoreTable) -> Json:
        return {"mode": self.options.mode, "tasks": sum(1 for _ in table.split("task"))}
