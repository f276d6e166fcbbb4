"""The rubrics and local models that a benchmark judges with."""

from judge.backends.registry import parse_spec
from judge.benchmarks.base import Job
from judge.errors import UsageError
from judge.rubrics.loading import load_rubric
from judge.rubrics.schema import Rubric


def family_rubric(name: str) -> Rubric:
    """A built-in rubric that keeps its folder in its name."""
    return load_rubric(name).model_copy(update={"name": name})


def yes_no_rubric(job: Job, built_in: str, one_means: str) -> Rubric:
    """The built-in rubric, or the user's `--rubric` in its place."""
    if job.rubric is None:
        return family_rubric(built_in)
    rubric = load_rubric(job.rubric)
    if rubric.kind != "single" or rubric.verdict.bounds != (0, 1) or rubric.options:
        raise UsageError(
            f"--rubric {rubric.name}: in place of {built_in} it must judge one answer, have no "
            f"options, and give verdicts worth 0 to 1, where 1 means {one_means}"
        )
    return rubric


def local_model(option: str, spec: str) -> str:
    if parse_spec(spec).provider != "hf":
        raise UsageError(f"--option {option}: this model runs here. Write hf:REPO or hf:FOLDER")
    return spec
