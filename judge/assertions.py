"""What the `llm_judge` fixture gives: a BlockingJudge whose failures show the judge's reasoning."""

import textwrap
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, Unpack

import pytest

from judge.blocking import BlockingJudge
from judge.calls.caller import NOT_CACHED
from judge.errors import CallFailed, JudgeError
from judge.inputs.rows import Source
from judge.runs.outcomes import Outcomes
from judge.runs.run import Run
from judge.runs.single import Comparison, Rating, RowArguments, Turns
from judge.settings import load_settings
from judge.types import Judgment

T = TypeVar("T")

_EXCERPT = 2000
_ROWS_SHOWN = 10


class AssertingJudge(BlockingJudge):
    """A verdict against the answer raises AssertionError. Having no verdict fails the test too,
    but with pytest's own exception, so that `pytest.raises(AssertionError)` cannot pass on it."""

    def __init__(self, *, cache: Path, settings_near: Path, **settings: Any) -> None:
        # The default judge depends on whether there is a key, and a replay has none.
        if not (settings.get("judge") or load_settings({}, Path(settings_near)).judge):
            pytest.fail(
                "name the judge, so that every machine replays the same one: "
                f'judge = "openai:MODEL" in {Path(settings_near, "judge.toml")}',
                pytrace=False,
            )
        self._bundle = cache
        super().__init__(cache=cache, settings_near=settings_near, **settings)

    def assert_meets(
        self, criterion: str, *, input: Turns, output: Turns, **row: Unpack[RowArguments]
    ) -> Rating:
        """The answer passes a criterion in your own words. A split vote is not a pass."""
        __tracebackhide__ = True
        options = {**(row.get("options") or {}), "criterion": criterion}
        row = {"rubric": "criterion", **row, "options": options}
        rating = self._verdict(lambda: self.rate(input=input, output=output, **row))
        if rating.score <= 0.5:
            headline = f"the judge finds that the answer does not meet: {criterion}"
            raise AssertionError(_explained(headline, rating.judgments, input=input, output=output))
        return rating

    def assert_rated(
        self, *, at_least: float, input: Turns, output: Turns, **row: Unpack[RowArguments]
    ) -> Rating:
        """The answer scores `at_least` that much, by default on the scale from 1 to 10."""
        __tracebackhide__ = True
        rating = self._verdict(lambda: self.rate(input=input, output=output, **row))
        if not rating.score >= at_least:
            headline = f"the judge gives {rating.score:g}, and at least {at_least:g} is needed"
            raise AssertionError(_explained(headline, rating.judgments, input=input, output=output))
        return rating

    def assert_not_worse(
        self, *, input: Turns, output: Turns, baseline: Turns, **row: Unpack[RowArguments]
    ) -> Comparison:
        """The answer beats or ties the baseline, judged in both orders."""
        __tracebackhide__ = True
        found = self._verdict(
            lambda: self.compare(input=input, output=output, baseline=baseline, **row)
        )
        if found.winner == "baseline":
            texts = {"input": input, "output": output, "baseline": baseline}
            raise AssertionError(
                _explained("the judge prefers the baseline", found.judgments, **texts)
            )
        return found

    def score(self, predictions: Source, **arguments: Any) -> Run:
        """As `Judge.score`, but an unmet `require` or too many failed rows fails the test."""
        __tracebackhide__ = True
        run = super().score(predictions, **arguments)
        if run.incomplete:
            failures = [f"{r.id}: {r.failure.message}" for r in run.results() if r.failure]
            offline = NOT_CACHED in run.summary["failures"]
            why = self._not_recorded if offline else "\n".join(failures[:_ROWS_SHOWN])
            pytest.fail(f"{run.incomplete}\n{why}")
        if run.unmet:
            outcomes = Outcomes(run.manifest)
            failed = (
                f"{result.id} fails {name}: {why}"
                for result in run.results()
                for name, why in outcomes.failed(result).items()
            )
            lines = [*run.unmet, *map(_excerpt, islice(failed, _ROWS_SHOWN)), f"run: {run.folder}"]
            raise AssertionError("\n".join(lines))
        return run

    @property
    def _not_recorded(self) -> str:
        return (
            f"{self._bundle} has no verdict on this: the answer, the criterion or the "
            f"judge is new. Run `pytest --judge-record`, and commit the bundle"
        )

    def _verdict(self, ask: Callable[[], T]) -> T:
        __tracebackhide__ = True
        try:
            return ask()
        except JudgeError as error:
            why = f"the judge gave no verdict, so the answer is untested: {error}"
            if isinstance(error, CallFailed) and error.cause == NOT_CACHED:
                why = self._not_recorded
        pytest.fail(why)


def _explained(headline: str, judgments: Sequence[Judgment], **texts: Turns) -> str:
    sections = [(name, _excerpt(str(text))) for name, text in texts.items()]
    for judgment in judgments:
        order = f", {judgment.order.replace('_', ' ')}" if judgment.order else ""
        sections.append((f"judge (verdict {judgment.verdict}{order})", judgment.reasoning))
    parts = (f"{title}:\n{textwrap.indent(text, '    ')}" for title, text in sections)
    return "\n".join([headline, *parts])


def _excerpt(text: str) -> str:
    rest = len(text) - _EXCERPT
    return text if rest <= 0 else f"{text[:_EXCERPT]} [{rest:,} more characters]"
