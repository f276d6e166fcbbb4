"""The `rubric` scorer: an LLM judge applies one rubric to the user's own rows."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from judge.calls.caller import Caller
from judge.errors import InputError, UsageError
from judge.rubrics.loading import is_built_in, load_rubric, option_values
from judge.rubrics.prompts import render_all, shows_transcript
from judge.rubrics.schema import Rubric
from judge.scorers import llm_judge
from judge.scorers.base import JUDGE, Method, RowScorer, Scorer, ScorerSpec, Setup, parse_options
from judge.scorers.check import YES, PassMark
from judge.scorers.registry import RUBRIC
from judge.scorers.trajectory import TrajectoryScorer, WholeConversation
from judge.settings import Strict
from judge.types import Failure, Measure, Sample, Score


class Options(Strict):
    turns: Literal["last", "each", "all"] = "last"
    orders: Literal["both", "one"] = "both"


def rubric_spec(rubric: Rubric, options: Mapping[str, Any]) -> ScorerSpec:
    """`options` are those that any rubric takes, and the rubric's own."""
    general = parse_options(Options, options, rubric.options).model_dump(exclude_defaults=True)
    name = rubric.name
    if general.get("turns") == "all":
        if rubric.kind == "pairwise" or rubric.each:
            raise UsageError(f"turns=all is for a rubric that judges one whole answer, not {name}")
        if name in ("criterion", "checklist") and is_built_in(rubric):
            rubric = load_rubric("conversation_criterion")
    setup = Setup(options=general | option_values(rubric, options), rubrics={JUDGE: rubric})
    return ScorerSpec(kind=RUBRIC, name=name, setup=setup)


class RubricScorer(RowScorer):
    counts = llm_judge.OUTCOME_COUNTS

    def __init__(self, setup: Setup, method: Method) -> None:
        rubric = setup.rubrics[JUDGE]
        options = {name: setup.options[name] for name in rubric.options}
        self._scorer: Scorer
        if rubric.each:
            from judge.scorers.each_part import EachPartScorer  # sentence splitting is slow to load

            self._scorer = EachPartScorer(llm_judge.RubricJudge(rubric, method, options))
        elif shows_transcript(rubric):
            self._scorer = TrajectoryScorer(rubric, method, options)
        elif setup.options.get("turns") == "all":
            self._scorer = WholeConversation(llm_judge.SingleScorer(rubric, method, options))
        elif rubric.kind == "single":
            self._scorer = llm_judge.SingleScorer(rubric, method, options)
        elif _both_orders(setup):
            self._scorer = llm_judge.PairwiseScorer(rubric, method, options)
        else:
            self._scorer = llm_judge.OneOrderScorer(rubric, method, options)

    @classmethod
    def measures_for(cls, setup: Setup) -> Mapping[str, Measure]:
        rubric = setup.rubrics[JUDGE]
        if rubric.kind == "single":
            return llm_judge.single_measures(rubric)
        return llm_judge.pairwise_measures(both_orders=_both_orders(setup))

    @classmethod
    def pass_mark_for(cls, setup: Setup) -> PassMark:
        rubric = setup.rubrics[JUDGE]
        if rubric.pass_mark is not None:
            return YES
        if rubric.each:
            return PassMark(at_least=0.5 if rubric.each == "passage" else 1)
        verdict = rubric.verdict
        is_yes_or_no = rubric.kind == "single" and verdict.choices and verdict.bounds == (0, 1)
        return YES if is_yes_or_no else PassMark()

    @classmethod
    def validator_for(cls, setup: Setup) -> Callable[[Sample], None]:
        rubric = setup.rubrics[JUDGE]
        options = {name: setup.options[name] for name in rubric.options}
        needed = [*rubric.requires, *(["baseline"] if rubric.kind == "pairwise" else [])]
        if rubric.each:
            # Retrieval may find nothing for a row. `RowValidator` refuses a file with no context.
            needed = [role for role in needed if role != "context"]
            needed += ["reference"] if rubric.each == "reference_claim" else []
        # A user's template may use any column, so each row is rendered before any call.
        render = not is_built_in(rubric)

        def validate(sample: Sample) -> None:
            for role in needed:
                _require(sample, role, rubric)
            if render:
                try:
                    render_all(rubric, sample, options, f"rubric {rubric.name}")
                except InputError as error:
                    raise InputError(f"{sample.origin}: {error}") from None

        return validate

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        return await self._scorer.score(sample, caller)


def _both_orders(setup: Setup) -> bool:
    return setup.options.get("orders") != "one"


def _require(sample: Sample, role: str, rubric: Rubric) -> None:
    if not getattr(sample, "references" if role == "reference" else role):
        raise InputError(
            f"{sample.origin}: the rubric {rubric.name} needs a {role}, and the row has none. "
            f"Name its column with --field {role}=COLUMN"
            + (", or give --baseline FILE" if role == "baseline" else "")
        )
