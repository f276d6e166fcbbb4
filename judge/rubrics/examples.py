"""A rubric's guidelines and worked examples, as the judge reads them."""

from judge.errors import counted
from judge.jsontext import digest
from judge.rubrics.schema import Example, Rubric
from judge.rubrics.template import tagged
from judge.types import Sample


def preamble(rubric: Rubric) -> str:
    """What goes before the prompt. Every row shares it, so a prompt cache can hold it."""
    parts = []
    if rubric.guidelines.strip():
        parts += [f"Follow these guidelines when you judge:\n{rubric.guidelines.strip()}"]
    if rubric.examples:
        parts += ["People judged these examples. Judge by their standard."]
        parts += [example_text(example) for example in rubric.examples]
        parts += ["That was the last example. Now judge only what follows."]
    return "".join(f"{part}\n\n" for part in parts)


def example_text(example: Example) -> str:
    texts = [("context", example.context), ("request", example.input)]
    texts += [("reference", reference) for reference in example.references]
    answers = [("answer", example.output)]
    if example.output_b is not None:
        answers = [("answer_a", example.output), ("answer_b", example.output_b)]
    shown = [*((name, text) for name, text in texts if text), *answers]
    lines = [tagged(text, f"example_{name}") for name, text in shown]
    lines.append(f"People said: {example.verdict}")
    if example.note:
        lines.append(tagged(example.note, "their_reason"))
    return "\n".join(lines)


def row_hash(sample: Sample) -> str:
    """By its texts, so that a row is known again under another id or in another file."""
    sides = sorted([sample.output, sample.baseline or []])
    return digest([sample.input, sides])[:16]


def learnt_rows(*rubrics: Rubric) -> set[str]:
    """The hashes of the rows that any of the rubrics was fitted to."""
    return {row for rubric in rubrics if rubric.aligned for row in rubric.aligned.rows}


def learnt_note(count: int) -> str:
    return f"left out the labels of {counted(count, 'row')} that `judge align` fitted the rubric to"
