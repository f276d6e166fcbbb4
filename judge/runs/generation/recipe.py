"""What is to be generated: checked, with every prompt tried, before the first call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import Annotated, Any, Literal

from pydantic import Field

from judge.benchmarks.base import parse_options
from judge.benchmarks.registry import find_prompt_format
from judge.errors import InputError, UsageError, counted
from judge.inputs.columns import label
from judge.inputs.rows import Source
from judge.inputs.words import load_words
from judge.jsontext import Json, digest
from judge.perturbations.families import families_of, with_variants
from judge.perturbations.registry import Perturber
from judge.rubrics.template import compiled
from judge.settings import Strict
from judge.types import Message, Sample

MOST_SAMPLES = 1000

_PLAIN_LABELS = {"user": "Question: ", "assistant": "Answer: "}


class Model(Strict):
    """The evaluated model. The judge's settings never reach it."""

    model: str
    chat: bool = True
    """Without, the model is given plain text to continue, as a base model needs."""
    temperature: Annotated[float, Field(ge=0)] | Literal["unset"] | None = None
    system_prompt: str | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    params: Json = {}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    bench: str | None = None
    data: Source | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    shots: int | None = None
    examples: Source | None = None
    samples: int = 1
    template: str | None = None
    likelihood: bool = False
    limit: int | None = None
    perturb: Sequence[str] = ()


class QuestionSet:
    """A recipe's questions, and the prompt of each."""

    def __init__(self, recipe: Recipe, *, chat: bool) -> None:
        if not 1 <= recipe.samples <= MOST_SAMPLES:
            raise UsageError(f"--samples must be from 1 to {MOST_SAMPLES:,}")
        if (recipe.shots or 0) < 0 or (recipe.limit is not None and recipe.limit < 1):
            raise UsageError("--shots must be at least 0, and --limit at least 1")
        kind = find_prompt_format(recipe.bench, likelihood=recipe.likelihood)
        options = parse_options(kind.Options, recipe.options)
        self.recipe, self.chat = recipe, chat
        self.prompt_format = kind(options, recipe.data, recipe.fields)
        self._template = None if recipe.template is None else compiled(recipe.template, "template")
        self._examples = None
        if recipe.examples is not None:
            self._examples = list(kind(options, recipe.examples, recipe.fields).questions())
        if not (every := list(filter(self.prompt_format.asks, self.prompt_format.questions()))):
            raise InputError("none of the questions is in the split that is asked for")
        families = families_of(every)
        originals = _spread([f[0] for f in families.values()], recipe.limit, kind.stratify_by)
        self.is_subset = len(originals) < len(families)
        chosen = [families[original.id] for original in originals]
        if recipe.perturb:
            perturber, taken = Perturber(load_words(), recipe.perturb), {q.id for q in every}
            chosen = [with_variants(family, perturber, taken) for family in chosen]
        self.questions = list(chain.from_iterable(chosen))
        self._check_method()
        self.digest = digest([digest([self._tried(q), q.to_json()]) for q in self.questions])

    def messages(self, question: Sample, answers: Sequence[str] = ()) -> tuple[Message, ...]:
        """The conversation up to the turn after `answers`, without a system message."""
        turns: list[Message] = []
        for example in self._shots(question):
            turns += [Message("user", self._asked(example, chat=True))]
            turns += [Message("assistant", self.prompt_format.solution(example, chat=True).strip())]
        turns += self.prompt_format.history(question)
        turns.append(Message("user", self._asked(question, chat=True)))
        if preamble := self.prompt_format.preamble(question):
            turns[0] = Message("user", f"{preamble}\n\n{turns[0].content}")
        for answer, later in zip(answers, question.input[1:], strict=False):
            turns += [Message("assistant", answer), Message("user", later)]
        return tuple(turns)

    def text(self, question: Sample, answers: Sequence[str] = ()) -> str:
        """The same as plain text to continue."""
        blocks = [self.prompt_format.preamble(question)]
        for example in self._shots(question):
            solution = self.prompt_format.solution(example, chat=False)
            gap = "" if solution[:1].isspace() else " "
            blocks.append(self._asked(example, chat=False) + gap + solution)
        for role, content in self.prompt_format.history(question):
            blocks.append(_PLAIN_LABELS.get(role, "") + content)
        blocks.append(self._asked(question, chat=False))
        for answer, later in zip(answers, question.input[1:], strict=False):
            blocks[-1] += answer.rstrip()
            blocks.append(
                self.prompt_format.plain_prompt(replace(question, input=[later], context=[]))
            )
        return "\n\n".join(filter(None, blocks))

    def _tried(self, question: Sample) -> object:
        return self.messages(question) if self.chat else self.text(question)

    def _asked(self, question: Sample, *, chat: bool) -> str:
        own = (
            self.prompt_format.prompt(question)
            if chat
            else self.prompt_format.plain_prompt(question)
        )
        if self._template is None:
            return own
        variables = {
            "prompt": own,
            "input": question.input[0],
            "context": "\n\n".join(question.context),
            "chat": chat,
        }
        try:
            return self._template.render(
                question.metadata | self.prompt_format.variables(question) | variables
            )
        except InputError as error:
            raise InputError(f"{question.origin}: {error}") from None

    def _shots(self, question: Sample) -> list[Sample]:
        wanted = self.recipe.shots
        given = self._examples
        if wanted is None:
            wanted = self.prompt_format.default_shots(question) if given is None else len(given)
        if not wanted:
            return []
        pool = self.prompt_format.examples(question) if given is None else given
        # A question is never its own example.
        shots = [example for example in pool[: wanted + 1] if example.input != question.input]
        if len(shots) < (self.recipe.shots or 0):
            raise UsageError(
                f"--shots {wanted}: {question.id} has {counted(len(shots), 'example')} to show. "
                f"Give solved questions, in the data's form, with --examples FILE"
            )
        for example in shots:
            if not example.references:
                raise InputError(f"{example.origin}: an example needs a reference")
        return shots[:wanted]

    def _check_method(self) -> None:
        recipe, first = self.recipe, self.questions[0]
        for question in self.questions:
            if not question.input:
                raise InputError(
                    f"{question.origin}: no question. Name it with --field input=COLUMN"
                )
        if self._template and not self._template.variables:
            raise UsageError("the template never shows the question. Write {{ input }} in it")
        if recipe.likelihood and not (
            self.prompt_format.measures_text or self.prompt_format.candidates(first)
        ):
            raise UsageError("--likelihood needs a multiple-choice benchmark")
        if (recipe.likelihood or self.prompt_format.measures_text) and recipe.samples > 1:
            raise UsageError("a likelihood is not sampled, so --samples has no use")
        if recipe.likelihood and getattr(self.prompt_format.options, "mode", "") == "cot":
            raise UsageError("--likelihood leaves no room to reason, so mode=cot has no use")


def _spread(questions: list[Sample], limit: int | None, column: str | None) -> list[Sample]:
    """The first of each task, subject or language in turn, so that a slice has some of each."""
    if limit is None or column is None:
        return questions[:limit]
    groups: dict[str, list[int]] = {}
    for index, question in enumerate(questions):
        groups.setdefault(label(question.metadata.get(column)), []).append(index)
    in_turn = [index for index in chain(*zip_longest(*groups.values())) if index is not None]
    return [questions[index] for index in sorted(in_turn[:limit])]
