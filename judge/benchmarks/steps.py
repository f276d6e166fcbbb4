"""Step verification: the first wrong step of each solution, and its score."""

from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.columns import also, check_size, list_in, read_parts
from judge.benchmarks.common.judges import family_rubric, yes_no_rubric
from judge.inputs.columns import ROLES
from judge.inputs.conversation import text_of
from judge.jsontext import Json
from judge.scorers.base import Method, Scorer
from judge.scorers.multi_question import MultiQuestionScorer, QuestionAsker
from judge.scorers.segmentation import STEPS, steps_of
from judge.scorers.steps import OUTCOME, STEP, FirstErrorOptions, Solution, Verified, Verifier
from judge.types import RATE, Measure, Sample, Score

CHAIN_ROLES = {
    **also("input", "problem"),
    "output": (ROLES["output"][0], "solution", "answer"),
    STEPS: ("steps",),
}


def read_steps(values: Json) -> None:
    """Steps that come as a list are not split again. They are also the answer, if it has none."""
    given = values.get(STEPS)
    if given in (None, ""):
        return
    if (steps := list_in(given)) is None:
        values.setdefault("output", text_of(given))
        values[STEPS] = None
        return
    values[STEPS] = [text_of(step) for step in steps]
    if values.get("output") is None:
        values["output"] = "\n\n".join(values[STEPS])


def verifying_setup(job: Job, options: FirstErrorOptions) -> Setup:
    rubrics = {STEP: yes_no_rubric(job, "reasoning/step", "a correct step")}
    if options.outcome:
        rubrics[OUTCOME] = family_rubric("reasoning/outcome")
    return Setup(options=options.model_dump(), rubrics=rubrics)


class Steps(Benchmark):
    name = "steps"
    takes = frozenset({"data", "rubric"})

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        options = parse_options(FirstErrorOptions, job.options)
        setup = verifying_setup(job, options)
        for sample in read_parts(job, setup, CHAIN_ROLES, read_steps):
            check_size(sample, len(steps_of(sample, options.split)), "steps")
            add(sample)
        return setup

    @property
    def measures(self) -> dict[str, Measure]:
        outcome = {"outcome": Measure(0, 1)} if OUTCOME in self.setup.rubrics else {}
        return {"score": Measure(0, 1), "flawless": RATE, **outcome, "steps": Measure(0)}

    def scorer(self, method: Method) -> Scorer:
        return StepScorer(self.setup, method)


class StepScorer(MultiQuestionScorer):
    def __init__(self, setup: Setup, method: Method) -> None:
        self.options = FirstErrorOptions(**setup.options)
        self._verifier = Verifier(setup.rubrics, method)

    async def score_parts(self, sample: Sample, asker: QuestionAsker) -> Score:
        steps = steps_of(sample, self.options.split)
        solution = Solution(sample.output[-1], steps)
        (verified,) = await self._verifier.verify(sample, [solution], asker)
        wrong = verified.first_wrong(self.options.threshold)
        detail: Json = {"first_wrong_step": None if wrong is None else wrong + 1}
        if wrong is not None:
            detail["first_wrong_text"] = steps[wrong]
        detail["step_scores"] = [round(value, 6) for value in verified.steps]
        return Score(self.values(sample, verified, wrong), detail=detail)

    def values(self, sample: Sample, verified: Verified, wrong: int | None) -> dict[str, float]:
        values = {
            "score": verified.process_score(self.options.aggregate),
            "flawless": float(wrong is None and bool(verified.steps)),
        }
        if verified.outcome is not None:
            values["outcome"] = verified.outcome
        return values | {"steps": len(verified.steps)}
