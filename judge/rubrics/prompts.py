"""From a rubric and a sample to a request."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from judge.errors import UsageError
from judge.jsontext import Json
from judge.rubrics import styles
from judge.rubrics.examples import preamble
from judge.rubrics.schema import Direct, Rubric
from judge.rubrics.template import Template, compiled
from judge.rubrics.transcript import transcript_of
from judge.types import Message, Order, Pin, Request, Sample

TOP_LOGPROBS = 20

_SHARED = {"input", "inputs", "reference", "references", "context", "system", "metadata"}
VARIABLES = {
    "single": _SHARED | {"options", "direct", "output", "outputs", "history"},
    "pairwise": _SHARED
    | {"options", "direct"}
    | {f"{name}_{side}" for name in ("output", "outputs", "history") for side in "ab"},
}
CONVERSATION_VARIABLES: dict[str, Callable[[Sample], Any]] = {
    "messages": lambda sample: sample.conversation,
    "tools": lambda sample: sample.tools,
    "transcript": lambda sample: transcript_of(sample.conversation),
    "answer": lambda sample: sample.answer,
}
"""Worked out only for a template that uses them. A rubric's option of the same name wins."""
_SAMPLE = "the sample"  # no template can write this name
_A, _B = (tuple(f"{name}_{side}" for name in ("output", "outputs", "history")) for side in "ab")
_SIDES: dict[Order | None, list[tuple[tuple[str, ...], str]]] = {
    None: [(("output", "outputs", "history"), "output")],
    "output_first": [(_A, "output"), (_B, "baseline")],
    "baseline_first": [(_A, "baseline"), (_B, "output")],
}
"""For each order: the variables of each answer shown, and the sample's field that fills them."""


def _rendered(template: Template, variables: Json) -> str:
    for name in template.variables.intersection(CONVERSATION_VARIABLES):
        if name not in variables:
            variables = variables | {name: CONVERSATION_VARIABLES[name](variables[_SAMPLE])}
    return template.render(variables)


def shows_transcript(rubric: Rubric) -> bool:
    used = compiled(rubric.prompt, f"rubric {rubric.name}, prompt").variables
    return rubric.kind == "single" and "transcript" in used - rubric.options.keys()


def variables_of(sample: Sample, order: Order | None, options: Mapping[str, Any]) -> Json:
    variables: Json = {
        **options,
        "options": options,
        "direct": False,
        "input": sample.input[-1],
        "inputs": sample.input,
        "reference": sample.references[0] if sample.references else "",
        "references": sample.references,
        "context": "\n\n".join(sample.context),
        "system": sample.system or "",
        "metadata": sample.metadata,
        _SAMPLE: sample,
    }
    for (output, outputs, history), side in _SIDES[order]:
        turns = getattr(sample, side) or []
        variables[output], variables[outputs], variables[history] = turns[-1], turns, []
        if len(sample.input) > 1:
            earlier = zip(sample.input[:-1], turns, strict=False)
            variables[history] = [{"input": q, "output": a} for q, a in earlier]
    return variables


def try_rubric(rubric: Rubric, origin: str) -> None:
    """Render it on a made-up row that has every column, to find what only rendering shows."""

    class AnyColumn(dict[str, str]):
        def __missing__(self, name: str) -> str:
            return "1"

    turns = ["first", "second"]
    sample = Sample(
        id="1", input=turns, output=turns, baseline=turns, references=turns, metadata=AnyColumn()
    )
    options = {n: "text" if o.default is None else o.default for n, o in rubric.options.items()}
    render_all(rubric, sample, options, f"{origin}: prompt")


def render_all(rubric: Rubric, sample: Sample, options: Mapping[str, Any], origin: str) -> None:
    """Raises InputError unless the sample renders for every kind of judge."""
    variables = variables_of(sample, "output_first" if rubric.kind == "pairwise" else None, options)
    template = compiled(rubric.prompt, origin)
    _rendered(template, variables)
    if rubric.direct.prompt or "direct" in template.variables:
        terse = compiled(rubric.direct.prompt or rubric.prompt, origin)
        _rendered(terse, variables | {"direct": True})
    if rubric.direct.pair:
        _rendered(compiled(rubric.direct.pair, origin), variables)


def system_prompt_of(rubric: Rubric, *, direct: bool) -> str:
    own = rubric.direct.system if direct else None
    return rubric.system if own is None else own


def conversation(inputs: Sequence[str], outputs: Sequence[str]) -> tuple[Message, ...]:
    turns = zip(inputs, outputs, strict=True)
    return tuple(m for q, a in turns for m in (Message("user", q), Message("assistant", a)))


class Prompt:
    """A rubric made ready for one judge.

    A `direct` judge need not write: the request names the verdicts, and the reply gives a
    probability for each. `verdict` is what to read its replies by.
    """

    def __init__(self, rubric: Rubric, pin: Pin, *, direct: bool, weighted: bool) -> None:
        params = dict(pin.params)
        # A direct judge is always held to its options.
        constrained = params.pop(styles.CONSTRAIN, False) and not direct
        self._pin = replace(pin, params=params)
        self._send_as = rubric.send_as
        self._terse = terse = styles.is_terse(rubric, params, direct=direct)
        verdict = styles.terse_verdict(rubric) if terse else rubric.verdict
        self.verdict = verdict = styles.constrained_verdict(rubric) if constrained else verdict
        self._ending = styles.AS_JSON if constrained and verdict is not rubric.verdict else ""
        if (direct or weighted) and not verdict.options:
            raise UsageError(
                f"rubric {rubric.name}: a local judge or a weighted verdict needs choices, "
                f"or a scale of at most 101 whole numbers"
            )
        source = rubric.direct.prompt if terse and rubric.direct.prompt else rubric.prompt
        self._template = compiled(source, f"rubric {rubric.name}, prompt")
        self._preamble = preamble(rubric)
        pair = rubric.direct.pair if terse else None
        self._pair = compiled(pair, f"rubric {rubric.name}, direct.pair") if pair else None
        system = pin.system_prompt
        system = system_prompt_of(rubric, direct=terse) if system is None else system
        self._system = (Message("system", system),) if system else ()
        self._fields: Json = {"params": {}}
        if direct:
            self._name_options(rubric)
            return
        if weighted or verdict.form == "token":
            self._fields["params"]["top_logprobs"] = TOP_LOGPROBS
        if verdict.json_schema:
            self._fields["params"]["json_schema"] = verdict.json_schema

    def _name_options(self, rubric: Rubric) -> None:
        # A rubric's own opening and choices belong to the way in which it expects to be asked.
        own = rubric.direct if self._terse != rubric.direct.explain else Direct()
        opening = self.verdict.opening if own.opening is None else own.opening
        # A word's leading space is part of its token, so it goes with the option.
        bare = self._send_as == "completion" and not opening
        space = " " if bare or opening[-1:].isalnum() or opening.endswith((":", " ")) else ""
        self._fields["opening"] = opening.rstrip(" ")
        names = own.choices or self.verdict.options
        self._fields["options"] = tuple(space + name for name in names)
        if not self._terse:
            self._fields["params"][styles.EXPLAIN] = True

    def request(self, variables: Json, repeat: int = 0) -> Request:
        if self._send_as == "conversation":
            turns = conversation(variables["inputs"], variables["outputs"])
            return self._chat(self._system + turns, variables, repeat)
        text = _rendered(self._template, variables | {"direct": True} if self._terse else variables)
        messages = (*self._system, Message("user", self._preamble + text + self._ending))
        if self._pair:
            fields = self._fields | {"params": {"pair": _rendered(self._pair, variables)}}
            return self._pin.request(messages=messages, repeat=repeat, **fields)
        if self._send_as == "completion":
            text = "\n\n".join(message.content for message in messages)
            return self._pin.request(kind="completion", prompt=text, repeat=repeat, **self._fields)
        return self._chat(messages, variables, repeat)

    def _chat(self, messages: tuple[Message, ...], variables: Json, repeat: int) -> Request:
        images = variables[_SAMPLE].images if _SAMPLE in variables else ()
        shown = images and [i for i in images if any(i.marker in text for _, text in messages)]
        return self._pin.request(
            messages=messages, images=tuple(shown), repeat=repeat, **self._fields
        )
