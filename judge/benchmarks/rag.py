"""Self-RAG's critique of retrieval-augmented answers, and ranking candidates by it."""

from typing import Any

from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.columns import check_size, list_in
from judge.benchmarks.common.judges import family_rubric, yes_no_rubric
from judge.benchmarks.common.passages import passages_of, read_grounded
from judge.errors import UsageError
from judge.inputs.conversation import text_of
from judge.inputs.reading import current_reading
from judge.jsontext import Json
from judge.scorers.base import Method, Scorer
from judge.scorers.citations import claims_of
from judge.scorers.self_rag import (
    CANDIDATES,
    ROLES,
    CritiqueOptions,
    CritiqueScorer,
    candidates_of,
)
from judge.types import RATE, Measure


class Rag(Benchmark):
    name = "rag"
    takes = frozenset({"data", "rubric"})

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        options = parse_options(CritiqueOptions, job.options)
        if not any(options.weights.values()):
            raise UsageError("--option: at least one weight must be above 0")
        rubrics = {role: family_rubric(f"rag/{role}") for role in ROLES}
        rubrics["support"] = yes_no_rubric(job, "rag/support", "fully supported")
        setup = Setup(options=options.model_dump(), rubrics=rubrics, weighted=True)
        for sample in read_grounded(job, setup, {CANDIDATES: (CANDIDATES,)}, _read_candidates):
            candidates = candidates_of(sample)
            check_size(sample, len(candidates), "candidates")
            for output, context in candidates:
                check_size(sample, len(claims_of(output)), "sentences")
                check_size(sample, len(context), "passages")
            add(sample)
        return setup

    @property
    def _options(self) -> CritiqueOptions:
        return CritiqueOptions(**self.setup.options)

    @property
    def measures(self) -> dict[str, Measure]:
        weights = self._options.weights
        return {
            "score": Measure(-weights["utility"], sum(weights.values())),
            "relevance": Measure(0, 1),
            "support": Measure(0, 1),
            "utility": Measure(-1, 1),
            "retrieval_needed": RATE,
        }

    def scorer(self, method: Method) -> Scorer:
        return CritiqueScorer(self.setup.rubrics, method, self._options)


def _read_candidates(values: Json) -> None:
    if values.get(CANDIDATES) in (None, ""):
        return
    if not (listed := list_in(values[CANDIDATES])):
        raise ValueError("the candidates column must hold a list of answers")
    if values.get("output") not in (None, ""):
        raise ValueError("ambiguous columns: there are candidates and an output. Remove one")
    values[CANDIDATES] = [_candidate(item) for item in listed]
    values["output"] = values[CANDIDATES][0]["output"]
    for candidate in values[CANDIDATES]:
        candidate["output"], thinking, *_ = current_reading().split(candidate["output"])
        if thinking:
            candidate["thinking"] = thinking


def _candidate(item: Any) -> Json:
    if isinstance(item, str):
        return {"output": item}
    if (
        not isinstance(item, dict)
        or item.get("output") is None
        or item.keys() - {"output", "context"}
    ):
        raise ValueError('a candidate is a text, or {"output": ..., "context": [...]}')
    own = {"context": [p for p in passages_of(item["context"]) if p]} if "context" in item else {}
    return {"output": text_of(item["output"]), **own}
