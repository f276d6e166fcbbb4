"""What the list of rows shows of one run's result: its value, its checks and its warnings."""

from collections import Counter
from collections.abc import Sequence

from judge.jsontext import Json
from judge.report.run_view import RunView
from judge.runs.options.label_correction import HUMAN_LABEL
from judge.runs.run import result_from
from judge.scorers.llm_judge import output_share
from judge.types import Judgment, Measure, Result

_DISAGREEMENT = 0.2
"""Of the scale's length: two points on a scale from 1 to 10."""
_DISPUTE = 0.25
"""More than one step of a five-point label."""


class Cells:
    """Most rows of a long run have the same few outcomes, so each is worked out and sent once."""

    def __init__(self, shown: RunView) -> None:
        self.checks = list(shown.outcomes.checks) if shown.outcomes else []
        self.distinct: list[Json] = []
        self._shown = shown
        self._labels = {HUMAN_LABEL: shown.row_metric or ""}
        self._labels |= {f"{name}/{HUMAN_LABEL}": name for name in self.checks}
        self._scores = list({*self._labels, *self._labels.values()})
        self._numbers: dict[object, int] = {}

    def number_of(self, stored: Json) -> int:
        """The place in `distinct` of the cell for a line of `results.jsonl`."""
        judgments, failure = stored.get("judgments", ()), stored.get("failure")
        key = (
            tuple(map(stored.get("scores", {}).get, self._scores)),
            failure and (failure["cause"], tuple(stored.get("detail", ()))),
            len(judgments) > 1 and tuple(map(_without_texts, judgments)),
        )
        if (number := self._numbers.get(key)) is None:
            self.distinct.append(self._cell(result_from(stored)))
            number = self._numbers[key] = len(self.distinct) - 1
        return number

    def _cell(self, result: Result) -> Json:
        shown, scores = self._shown, result.scores
        cell: Json = {}
        if shown.outcomes:
            cell["checks"] = [
                [name, state, shown.short(name, scores[name]) if name in scores else ""]
                for name, state, _ in shown.outcomes.of(result)
            ]
        if result.failure:
            return cell | {"failed": result.failure.cause}
        if (value := shown.value_of(result)) is not None:
            measure = shown.measure(shown.row_metric)
            cell |= {"value": value, "text": shown.short(shown.row_metric, value)}
            if length := _length(measure):
                cell["share"] = round((value - (measure.low or 0)) / length, 4)
        disputes = [
            abs(scores[metric] - scores[label]) > _DISPUTE * length
            for label, metric in self._labels.items()
            if label in scores and metric in scores and (length := _length(shown.measure(metric)))
        ]
        if disputes:
            cell["disputed"] = any(disputes)
        if self._judge_is_split(result.judgments):
            cell["split"] = True
        return cell

    def _judge_is_split(self, judgments: Sequence[Judgment]) -> bool:
        """One question's verdict changed with the order, a repeat, or the member of a panel."""
        by_question: dict[object, list[Judgment]] = {}
        for judgment, number in zip(judgments, question_numbers(judgments), strict=True):
            if judgment.value is not None:
                question = judgment.scorer, judgment.about, number
                by_question.setdefault(question, []).append(judgment)
        return any(map(self._differ, by_question.values()))

    def _differ(self, judgments: Sequence[Judgment]) -> bool:
        if judgments[0].order:
            return len(set(map(preferred_side, judgments))) > 1
        values = [judgment.value or 0 for judgment in judgments]
        length = _length(self._shown.measure(judgments[0].scorer or self._shown.row_metric))
        return bool(length and max(values) - min(values) >= _DISAGREEMENT * length)


def question_numbers(judgments: Sequence[Judgment]) -> list[int]:
    """Judgments that nothing else tells apart answer different questions, numbered from 0."""
    seen: Counter[object] = Counter()
    numbers = []
    for each in judgments:
        asking = each.scorer, each.about, each.judge, each.order, each.repeat
        numbers.append(seen[asking])
        seen[asking] += 1
    return numbers


def preferred_side(judgment: Judgment) -> int:
    """1 for the output, -1 for the baseline and 0 for neither."""
    share = round(output_share(judgment), 9)
    return (share > 0.5) - (share < 0.5)


def _length(measure: Measure) -> float | None:
    return None if measure.low is None or measure.high is None else measure.high - measure.low


def _without_texts(judgment: Json) -> tuple[object, ...]:
    return tuple(map(judgment.get, ("value", "scorer", "about", "judge", "order", "repeat")))
