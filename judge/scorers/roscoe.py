"""ROSCOE (Golovneva et al. 2023): a chain of reasoning measured by four small models."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from judge.calls.caller import Caller
from judge.scorers.base import Method
from judge.scorers.encoders import Encoders
from judge.scorers.segmentation import Split, sentences, split_steps, steps_of
from judge.stats import alignment
from judge.types import Sample, Score

METRICS: Mapping[str, Sequence[str]] = {
    "embedding": (
        *("faithfulness", "faithfulness_ww", "informativeness_step", "informativeness_chain"),
        *("repetition_word", "repetition_step"),
        *("reasoning_alignment", "redundancy", "missing_step", "external_hallucination"),
        *("common_sense_error", "semantic_coverage_step", "semantic_coverage_chain"),
    ),
    "nli": ("discourse_representation", "coherence_step_vs_step"),
    "language": ("perplexity_step", "perplexity_step_max", "perplexity_chain"),
    "grammar": ("grammar_step", "grammar_step_max"),
}
"""By the role of the model that they need."""

_NUMBERING = re.compile(r"\A[#* ]{0,8}step ?\d{1,3} ?[-:.)]?\*{0,2}:?\s+(?=\S)", re.IGNORECASE)
_DECIMALS = 9  # matrix products differ between machines in their last digits


class Chain(NamedTuple):
    steps: list[str]
    source: list[str]
    reference: list[str]

    @classmethod
    def of(cls, sample: Sample, split: Split) -> Self:
        """A label such as `Step 2:` is dropped, as it would make every step resemble the others."""
        reference = split_steps(sample.references[0], split) if sample.references else []
        steps, reference = (
            [_NUMBERING.sub("", step.strip()) for step in chain if step.strip()]
            for chain in (steps_of(sample, split), reference)
        )
        source = [part for text in (*sample.context, *sample.input) for part in sentences(text)]
        return cls(steps, source, reference)

    @property
    def pairs(self) -> int:
        return len(self.steps) * (len(self.steps) + len(self.source))


class RoscoeScorer:
    def __init__(
        self, method: Method, *, split: Split, grammar_label: str | None, truncate: bool
    ) -> None:
        self._pins = method.pins
        self._split = split
        self._grammar_label = grammar_label
        self._truncate = truncate

    async def score(self, sample: Sample, caller: Caller) -> Score:
        chain = Chain.of(sample, self._split)
        if not chain.steps:
            return Score({})
        models = Encoders(caller, truncate=self._truncate)
        parts = {
            "embedding": self._alignment,
            "nli": self._consistency,
            "language": self._perplexity,
            "grammar": self._grammar,
        }
        found: dict[str, float] = {}
        for role, part in parts.items():
            if role in self._pins:
                found |= await part(chain, models)
        names = (name for names in METRICS.values() for name in names if name in found)
        values = {name: round(float(found[name]), _DECIMALS) for name in names}
        return Score(values | models.counted)

    async def _alignment(self, chain: Chain, models: Encoders) -> dict[str, float]:
        pin, count = self._pins["embedding"], len(chain.steps)
        own = await models.embed(pin, [*chain.steps, *chain.source], tokens=True)
        wholes = [" ".join(texts) for texts in chain if texts]
        others = await models.embed(pin, [*wholes, *chain.reference], tokens=False)
        steps, source = np.split(np.array([part.vector for part in own]), [count])
        whole, reference = np.split(np.array([part.vector for part in others]), [len(wholes)])
        step_tokens, source_tokens = (
            np.concatenate([part.tokens for part in side]) for side in (own[:count], own[count:])
        )
        values = alignment.against_source(steps, source) | {
            "informativeness_chain": alignment.whole_similarity(whole[0], whole[1]),
            "repetition_word": alignment.token_repetition([part.tokens for part in own[:count]]),
            "repetition_step": alignment.step_repetition(steps),
        }
        if len(source_tokens):
            values["faithfulness_ww"] = alignment.token_faithfulness(
                steps, source, step_tokens, source_tokens
            )
        if chain.reference:
            values |= alignment.against_reference(steps, reference, source)
            values["semantic_coverage_chain"] = alignment.whole_similarity(whole[0], whole[2])
        return values

    async def _consistency(self, chain: Chain, models: Encoders) -> dict[str, float]:
        pairs = product([*chain.source, *chain.steps], chain.steps)
        chances = await models.classify(self._pins["nli"], "contradiction", pairs)
        with_source = len(chain.source) * len(chain.steps)
        return {
            "discourse_representation": 1 - max(chances[:with_source]),
            "coherence_step_vs_step": 1 - max(chances[with_source:]),
        }

    async def _perplexity(self, chain: Chain, models: Encoders) -> dict[str, float]:
        read = await models.likelihoods(
            self._pins["language"], [*chain.steps, " ".join(chain.steps)]
        )
        *steps, whole = [math.exp(-logprob / max(1, count)) for logprob, count in read]
        return {
            "perplexity_step": 1 / fmean(steps, [max(1, count) for _, count in read[:-1]]),
            "perplexity_step_max": 1 / max(steps),
            "perplexity_chain": 1 / whole,
        }

    async def _grammar(self, chain: Chain, models: Encoders) -> dict[str, float]:
        pin = self._pins["grammar"]
        if self._grammar_label:
            chances = await models.classify(pin, self._grammar_label, chain.steps)
        else:  # T5 was trained on CoLA under this prefix
            prompts = (f"cola sentence: {step}" for step in chain.steps)
            chances = await models.choose(pin, prompts, "acceptable", "unacceptable")
        return {"grammar_step": fmean(chances), "grammar_step_max": min(chances)}
