"""pydantic-evals running four checks on stored answers. It has no cache, and writes no results."""

import json
import re
import sys
from dataclasses import dataclass

from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, Evaluator, LLMJudge


@dataclass
class NotRegex(Evaluator):
    pattern: str

    async def evaluate(self, ctx):
        return not re.search(self.pattern, ctx.output)


path, concurrency, wanted, unwanted, *criteria = sys.argv[1:]
with open(path, encoding="utf-8") as file:
    rows = [json.loads(line) for line in file]
answers = {row["input"]: row["output"] for row in rows}


async def stored_answer(question):
    return answers[question]


model = OpenAIChatModel("gpt-4o-2024-08-06")
dataset = Dataset(
    name="rows",
    cases=[Case(name=str(row["id"]), inputs=row["input"]) for row in rows],
    evaluators=[
        Contains(wanted),
        NotRegex(unwanted),
        *(LLMJudge(rubric=text, model=model, include_input=True) for text in criteria),
    ],
)
report = dataset.evaluate_sync(stored_answer, max_concurrency=int(concurrency), progress=False)
verdicts = [[result.value for result in case.assertions.values()] for case in report.cases]
print(json.dumps([all(row) for row in verdicts if len(row) == 2 + len(criteria)]))
