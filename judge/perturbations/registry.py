"""The perturbations by name."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from random import Random

from judge.benchmarks.reference.choice import OPTION_FORMATS
from judge.errors import UsageError, unknown
from judge.inputs.traits import PERTURBATION, VARIANT_OF
from judge.inputs.words import WordLists
from judge.perturbations import options, word_edits
from judge.perturbations.people import People
from judge.perturbations.prose import Prose, edited
from judge.types import Sample


class Perturber:
    def __init__(
        self, words: WordLists, only: Sequence[str], seed: int = 0, copies: int = 1
    ) -> None:
        people = People(words)
        self._seed, self._copies = seed, copies
        self._of_words: dict[str, Callable[[Prose, Random], word_edits.Edits]] = {
            "typos": word_edits.typos,
            "case": word_edits.case,
            "spacing": word_edits.spacing,
            "contractions": word_edits.contractions(words),
            **{
                f"dialect:{name}": word_edits.Phrases(table)
                for name, table in words.dialects.items()
            },
            "gender": people.gender,
            "names": people.names,
        }
        self._of_options: dict[str, Callable[[Sample], Iterable[Sample]]] = {
            "order": options.reordered,
            **{f"labels:{name}": partial(options.relabelled, name) for name in options.LABEL_SETS},
            **{f"format:{n}": partial(options.reformatted, n) for n in OPTION_FORMATS if n},
        }
        every = {kind: {kind, kind.partition(":")[0]} for kind in self._of_words | self._of_options}
        known = set().union(*every.values())
        if strays := sorted(set(only) - known):
            raise UsageError(unknown("perturbation", strays[0], known))
        self.kinds = [kind for kind, names in every.items() if not only or names & set(only)]

    def applies(self, kind: str, question: Sample) -> bool:
        return kind in self._of_words or options.has_options(question)

    def variants(self, question: Sample) -> Iterator[Sample]:
        """A variant depends on the seed and its own question, not on the rest of the file."""
        prose = Prose(question)
        for kind in self.kinds:
            made: list[Sample] = []
            for variant in self._drawn(kind, question, prose):
                if variant != question and variant not in made:
                    made.append(variant)
            for number, variant in enumerate(made, 1):
                name = f"{question.id}~{kind}" + (f"~{number}" if number > 1 else "")
                ties = {VARIANT_OF: question.id, PERTURBATION: kind}
                yield replace(variant, id=name, metadata=variant.metadata | ties)

    def _drawn(self, kind: str, question: Sample, prose: Prose) -> Iterator[Sample]:
        if kind in self._of_options:
            yield from self._of_options[kind](question) if options.has_options(question) else ()
            return
        rng = Random(ascii([self._seed, kind, question.input]))
        for _ in range(self._copies):
            if edits := self._of_words[kind](prose, rng):
                yield replace(question, input=list(map(edited, question.input, edits)))
