"""`gpqa`: upstream's CSV, which gives the right answer and three wrong ones in no order."""

from collections.abc import Iterator

from judge import jsontext
from judge.benchmarks.reference import choice
from judge.benchmarks.reference.rows import files_in
from judge.inputs.columns import Columns, label, look_up
from judge.inputs.rows import Row, Source, read_rows

_ANSWERS = ("correct_answer", *(f"incorrect_answer_{n}" for n in (1, 2, 3)))


class Options(choice.Options):
    seed: int = 0
    """Fixes the order of each question's options."""


class Data(choice.Data):
    download = "gpqa"
    Options = Options
    stratify_by = "domain"
    files = ("gpqa_diamond.csv", "dataset/gpqa_diamond.csv", "gpqa_main.csv")

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        for file in files_in(source, *self.files):
            for row in read_rows(file, columns.expected | {*_ANSWERS}):
                yield self._shuffled(row) if look_up(row.cells, _ANSWERS[1]) is not None else row

    def _shuffled(self, row: Row) -> Row:
        question, answers = (
            look_up(row.cells, "question"),
            [label(look_up(row.cells, a)) for a in _ANSWERS],
        )
        if not all(answers):
            raise row.error("expected a correct answer and three incorrect ones")
        # By hash, so that the order depends on neither the file's order nor Python's version.
        order = sorted(range(4), key=lambda n: jsontext.digest([self.options.seed, question, n]))
        cells = {
            "id": look_up(row.cells, "record_id"),
            "question": question,
            "choices": [answers[n] for n in order],
            "answer": "ABCD"[order.index(0)],
            "domain": look_up(row.cells, "high_level_domain"),
            "subdomain": look_up(row.cells, "subdomain"),
        }
        return Row(row.origin, cells)


class GPQA(choice.MultipleChoice):
    name = "gpqa"
    prompt_format = Data

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("domain",)
