"""Several scorers on one row. Each keeps its own values, judgments and failure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from judge.calls.caller import Caller, first_failure
from judge.jsontext import Json, rounded
from judge.scorers.base import Scorer, ScorerSpec, together
from judge.scorers.check import PASSED, WEIGHTED_SCORE, Check
from judge.scorers.guard import Guarded
from judge.scorers.registry import CHECK_PREFIX
from judge.scorers.rules.base import Rule
from judge.types import RATE, Failure, Judgment, Measure, Sample, Score


class Named(NamedTuple):
    """A scorer's name in a run of several, and the headline among its own measures."""

    name: str
    headline: str

    def qualified(self, measure: str) -> str:
        """The run's name for one of its measures: `tone` for the headline, else `tone/win`."""
        return self.name if measure == self.headline else f"{self.name}/{measure}"

    def own(self, qualified: str) -> str | None:
        """The inverse of `qualified`. `None` if the measure is another scorer's."""
        name, slash, measure = qualified.partition("/")
        if name != self.name:
            return None
        return measure if slash else self.headline


class Part:
    """One of the scorers."""

    def __init__(self, named: Named, scorer: Scorer, spec: ScorerSpec) -> None:
        self.named, self.scorer, self.check = named, scorer, spec.check
        self.makes_calls = bool(spec.method.pins) or not spec.kind.startswith(CHECK_PREFIX)
        inner = scorer.scorer if isinstance(scorer, Guarded) else None
        self._rule = inner if isinstance(inner, Rule) else None

    def passes_at_once(self, sample: Sample) -> bool:
        """The common case of a rule, without the cost of `score`, which handles all the others."""
        try:
            return self._rule is not None and self._rule.problem(sample) is None
        except Exception:
            return False


def pass_measures(checks: dict[str, Check]) -> dict[str, Measure]:
    """The measures that a run has because its scorers are checks, `passed` first."""
    marked = [check for check in checks.values() if check.has_pass_mark]
    names = [PASSED] if marked else []
    if any(check.weight != 1 for check in marked):
        names.append(WEIGHTED_SCORE)
    names += [f"{name}/{PASSED}" for name, check in checks.items() if check.has_threshold]
    return dict.fromkeys(names, RATE)


class SeveralScorers:
    """The row fails if any scorer fails it, and the other scorers' values still stand."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._filtered = any(part.check and part.check.when for part in parts)
        self._makes_calls = any(part.makes_calls for part in parts)
        self._marked = {
            part.named.name: part.check for part in parts if part.check and part.check.has_pass_mark
        }
        self._weighted = WEIGHTED_SCORE in pass_measures(self._marked)

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        parts = self._parts
        if self._filtered:
            parts = [part for part in parts if not part.check or part.check.applies_to(sample)]
        calling = (part.scorer.score(sample, caller) for part in parts if part.makes_calls)
        answered = iter(await together(calling) if self._makes_calls else ())
        has_answer = not sample.why_unanswered
        values: dict[str, float] = {}
        detail: Json = {}
        groups: dict[str, str] = {}
        judgments: list[Judgment] = []
        failures = []
        for part in parts:
            name = part.named.name
            if part.makes_calls:
                outcome = next(answered)
            elif has_answer and part.passes_at_once(sample):
                values[name] = 1.0
                continue
            else:  # a task of its own would cost more than the check does
                outcome = await part.scorer.score(sample, caller)
            if outcome.judgments:
                judgments += [replace(judgment, scorer=name) for judgment in outcome.judgments]
            if isinstance(outcome, Failure):
                failures.append(Failure(outcome.cause, f"{name}: {outcome.message}"))
                detail[name] = {"failure": {"cause": outcome.cause, "message": outcome.message}}
                continue
            for measure, value in outcome.values.items():
                values[part.named.qualified(measure)] = value
            groups |= outcome.groups
            if outcome.detail:
                detail[name] = outcome.detail
        self._add_passes(values, complete=not failures)
        score = Score(values, tuple(judgments), detail, groups)
        if failures:
            return replace(first_failure(failures), judgments=score.judgments, partial=score)
        return score

    def _add_passes(self, values: dict[str, float], *, complete: bool) -> None:
        """A row that lacks a verdict, or to which no check applies, is outside `passed`."""
        passes = {}
        for name, check in self._marked.items():
            if name in values:
                passes[name] = check.passes(rounded(values[name]))
                if check.has_threshold:
                    values[f"{name}/{PASSED}"] = float(passes[name])
        if not (complete and passes):
            return
        values[PASSED] = float(all(passes.values()))
        if self._weighted and (total := sum(self._marked[name].weight for name in passes)):
            won = sum(self._marked[name].weight for name, passed in passes.items() if passed)
            values[WEIGHTED_SCORE] = won / total
