"""Vicuna-Bench's reviews. They hold no prompt, so it is made again from the answers they name."""

from judge.benchmarks import vicuna_prompts as prompts
from judge.benchmarks.common.answer_files import questions_in
from judge.benchmarks.common.data_files import first_match
from judge.benchmarks.vicuna import NAME, QUESTIONS, Review, with_single_rating
from judge.errors import UsageError
from judge.inputs.columns import label
from judge.inputs.rows import read_rows
from judge.interop.recorded import Context, Recording, Recordings, Rows, cell
from judge.types import Reply, Sample

_FAILED_CALL = "error"


def recordings(rows: Rows, context: Context) -> Recordings:
    path = context.prompt_file(NAME, prompts.FILES)
    rubrics = with_single_rating(prompts.read_prompts(path))
    review = Review(rubrics, context.method(NAME, "gpt-4", rubrics, path))
    if (table := first_match(context.places(NAME), QUESTIONS)) is None:
        raise UsageError(f"{context.path} needs --data, with question.jsonl and the folder answer/")
    questions = {question.id: question for question in questions_in(table)}
    folder = table.parent / "answer"
    answers = {
        row.cells.get("answer_id"): row
        for file in sorted(folder.glob("*.jsonl*"))
        for row in read_rows(file)
    }
    for row in rows:
        question = questions.get(label(row.cells.get("question_id")))
        pair = [answers.get(cell(row, name, str)) for name in ("answer1_id", "answer2_id")]
        first, second = (answer and cell(answer, "text", str) for answer in pair)
        if question is None or first is None or second is None:
            raise row.error(f"its question is not in {table}, or an answer is not in {folder}")
        sample = Sample(
            id="",
            input=question.input,
            output=[str(second)],
            baseline=[str(first)],
            metadata=question.metadata,
        )
        text = cell(row, "text", str)
        reply = None if text == _FAILED_CALL else Reply(text=text)
        yield Recording(row.origin, review.request(sample, "baseline_first"), reply)
