"""An original question with its variants."""

from collections.abc import Container, Sequence
from dataclasses import replace

from judge.errors import InputError
from judge.inputs import traits
from judge.inputs.traits import ORIGINAL, PERTURBATION, VARIANT_OF
from judge.perturbations.registry import Perturber
from judge.types import Sample


def families_of(questions: Sequence[Sample]) -> dict[str, list[Sample]]:
    """Each original, followed by the variants that the data already has of it."""
    ties = []
    for question in questions:
        try:
            ties.append(traits.variant_of(traits.cells_of(question.metadata), question.id))
        except ValueError as error:
            raise InputError(f"{question.origin}: {error}") from None
    families = {q.id: [q] for q, tie in zip(questions, ties, strict=True) if not tie}
    for question, tie in zip(questions, ties, strict=True):
        if tie and tie[VARIANT_OF] not in families:
            raise InputError(f"{question.origin}: no original has the id {tie[VARIANT_OF]!r}")
        if tie:
            families[tie[VARIANT_OF]].append(question)
    return families


def with_variants(
    family: Sequence[Sample], perturber: Perturber, taken: Container[str]
) -> list[Sample]:
    """The family, then its original's new variants. `taken` are the ids of all the data."""
    original, *own = family
    made = list(perturber.variants(original))
    for variant in made:
        if variant.id in taken:
            raise InputError(
                f"{original.origin}: the data already has a variant {variant.id!r}. "
                "Perturb the originals, or choose other kinds"
            )
    ties = {VARIANT_OF: original.id, PERTURBATION: ORIGINAL}
    return [replace(original, metadata=original.metadata | ties), *own, *made]
