"""FastChat's `model_judgment` files, single and pairwise."""

from functools import cache

from judge.benchmarks import mt_bench_prompts as prompts
from judge.benchmarks.common.answer_files import FAILED_CALL
from judge.benchmarks.mt_bench import NAME
from judge.errors import unknown
from judge.interop.recorded import Context, Recording, Recordings, Rows, cell, request_for
from judge.rubrics.schema import Rubric
from judge.scorers.base import Method
from judge.types import Reply


def recordings(rows: Rows, context: Context) -> Recordings:
    path = context.prompt_file(NAME, prompts.FILES)

    @cache
    def protocol(model: str, kind: str) -> tuple[dict[str, Rubric], Method]:
        rubrics = prompts.read_prompts(path, kind)
        return rubrics, context.method(NAME, model, rubrics, path)

    for row in rows:
        if len(judge := cell(row, "judge", list)) != 2:
            raise row.error("expected the judge's model and its prompt's name under 'judge'")
        model, name = map(str, judge)
        pair = "g1_judgment" in row.cells
        rubrics, method = protocol(model, "pairwise" if pair else "single")
        if name not in rubrics:
            raise row.error(unknown("prompt", name, rubrics))
        for game in ("g1_", "g2_") if pair else ("",):
            text = cell(row, f"{game}judgment", str)
            yield Recording(
                row.origin,
                request_for(method, rubrics[name], cell(row, f"{game}user_prompt", str)),
                None if text == FAILED_CALL else Reply(text=text),
            )
