"""All that the page shows of one run's row. Names that users chose go in lists of pairs, which
keep their order and cannot clash."""

from collections.abc import Iterator
from typing import Any

from judge.cache.entry import Entry
from judge.jsontext import Json
from judge.report.cells import preferred_side, question_numbers
from judge.report.conversation import as_text, images_of, steps_of
from judge.report.run_view import RunView
from judge.runs.options.label_correction import HUMAN_LABEL
from judge.types import Judgment, Result, Sample

_EXCERPT = 140
_STEP = "step"
_TEXTS = ("id", "input", "output", "baseline", "references", "context", "system", "thinking")
_SIDES = {1: "the output", 0: "neither", -1: "the baseline"}


def excerpt(sample: Sample) -> str:
    return " ".join("".join(sample.input[-1:])[: 4 * _EXCERPT].split())[:_EXCERPT]


def searched_text(sample: Json, result: Json) -> str:
    """From the stored lines. It leaves out the prompts, whose rubric would match every row."""
    parts = [sample.get(name) for name in (*_TEXTS, "metadata")]
    parts += [result.get("failure"), result.get("detail")]
    parts += [judgment.get("reasoning") for judgment in result.get("judgments", ())]
    return "\n".join(_leaves(parts))


def row_detail(shown: RunView, sample: Sample, result: Result) -> Json:
    found = {name: value for name in _TEXTS if (value := getattr(sample, name))}
    found |= {
        "input": sample.input,
        "output": sample.output,
        "metadata": [[name, as_text(value)] for name, value in sample.metadata.items()],
        "scores": _scores(shown, result),
        "failure": result.failure and f"{result.failure.cause}: {result.failure.message}",
        "judgments": _judgments(shown, result),
    }
    if shown.outcomes:
        details = {name: result.detail.get(name, {}) for name in shown.outcomes.checks}
        found["findings"] = [
            [name, _findings(detail, but="failure")] for name, detail in details.items()
        ]
    else:
        details = {shown.row_metric or "": result.detail}
        found["detail"] = _findings(result.detail)
    faults = [[own[_STEP], name] for name, own in details.items() if type(own.get(_STEP)) is int]
    if sample.messages or faults:
        found |= {"steps": steps_of(sample), "faults": faults}
    if sample.images:
        found["images"] = images_of(sample, shown.run.folder)
    return found


def call_detail(entry: Entry) -> Json:
    request, reply = entry.request, entry.reply
    sent = [[message["role"], message["content"]] for message in request.get("messages", ())]
    if "prompt" in request:
        sent.append(["prompt", request["prompt"]])
    if request.get("opening"):
        sent.append(["start of the reply", request["opening"]])
    total = sum(reply.probabilities.values())
    return {
        "model": request["model"],
        "sent": sent,
        "thinking": reply.thinking,
        "odds": [
            [option.strip(), round(reply.probabilities.get(option, 0) / total, 4)]
            for option in request.get("options", ())
            if total
        ],
    }


def _scores(shown: RunView, result: Result) -> list[list[str]]:
    """The row's values of the run's key metrics. The rest only serve to compute those."""
    scores = []
    for name, value in result.scores.items():
        check, _, own = name.rpartition("/")
        if own == HUMAN_LABEL:
            title = f"people's label of {check}" if check else "people's label"
            scores.append([title, shown.short(check or shown.row_metric, value)])
        elif name == shown.row_metric or (name in shown.row_measures and not shown.outcomes):
            scores.append([name, shown.short(name, value)])
    return scores


def _findings(detail: Json, but: str = "") -> list[list[str]]:
    return [
        [name.replace("_", " "), _in_words(value)]
        for name, value in detail.items()
        if name != but and value not in (None, [], {})
    ]


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    if isinstance(value, dict):
        return "; ".join(f"{name.replace('_', ' ')}: {_in_words(v)}" for name, v in value.items())
    if isinstance(value, list):
        items = list(map(_in_words, value))
        return (", " if all(len(item) < 20 for item in items) else "\n").join(items)
    return "none" if value is None else str(value)


def _judgments(shown: RunView, result: Result) -> list[Json]:
    numbers = question_numbers(result.judgments)
    names = shown.question_names
    return [
        _judgment(judgment, names[number] if number < len(names) else None)
        for judgment, number in zip(result.judgments, numbers, strict=True)
    ]


def _judgment(judgment: Judgment, about: str | None) -> Json:
    found = judgment.to_json()
    if about:
        found.setdefault("about", about)
    if judgment.order and judgment.value is not None:
        found["prefers"] = _SIDES[preferred_side(judgment)]
    return found


def _leaves(value: Any) -> Iterator[str]:
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            yield from _leaves(item)
        elif item is not None:
            yield str(item)
