"""Self-RAG's critique (Asai et al. 2023), asked of any judge: relevance, support and utility."""

from collections.abc import Mapping
from statistics import fmean
from typing import Annotated, NamedTuple

from pydantic import Field

from judge.jsontext import Json, rounded
from judge.rubrics.schema import Rubric
from judge.scorers.base import Method
from judge.scorers.citations import claims_of
from judge.scorers.llm_judge import RubricJudge
from judge.scorers.multi_question import (
    Finding,
    MultiQuestionScorer,
    Question,
    QuestionAsker,
    showing,
)
from judge.settings import Strict
from judge.types import Sample, Score

CANDIDATES = "candidates"
ROLES = ("support", "relevance", "utility", "retrieval")

Weight = Annotated[float, Field(ge=0, le=1000)]


class CritiqueOptions(Strict):
    relevance_weight: Weight = 1.0
    support_weight: Weight = 1.0
    utility_weight: Weight = 0.5
    retrieval_threshold: Annotated[float, Field(ge=0, lt=1)] = 0.2

    @property
    def weights(self) -> dict[str, float]:
        return {
            "relevance": self.relevance_weight,
            "support": self.support_weight,
            "utility": self.utility_weight,
        }


class Candidate(NamedTuple):
    output: str
    context: list[str]


def candidates_of(sample: Sample) -> list[Candidate]:
    listed = sample.metadata.get(CANDIDATES) or [{"output": sample.output[-1]}]
    return [Candidate(c["output"], c.get("context", sample.context)) for c in listed]


class CritiqueScorer(MultiQuestionScorer):
    """A row with several candidates gets the values of the best, and their ranking."""

    def __init__(
        self, rubrics: Mapping[str, Rubric], method: Method, options: CritiqueOptions
    ) -> None:
        self._judges = {role: RubricJudge(rubrics[role], method) for role in ROLES}
        self._options = options

    async def score_parts(self, sample: Sample, asker: QuestionAsker) -> Score:
        candidates = candidates_of(sample)
        questions = {
            "retrieval": Question(
                self._judges["retrieval"], "retrieval", showing(sample, sample.input[-1])
            )
        }
        # Candidates often share passages, and each is asked about once.
        passages: dict[str, str] = {}
        for n, (output, context) in enumerate(candidates, 1):
            lead = f"candidate {n} " if len(candidates) > 1 else ""
            asked = [("utility", "utility", showing(sample, output))]
            for p, passage in enumerate(context, 1):
                if passage not in passages:
                    passages[passage] = f"{lead}passage {p}"
                    asked.append(("relevance", f"passage {p}", showing(sample, passage)))
            for c, claim in enumerate(claims_of(output) if context else (), 1):
                shown = showing(sample, claim.text, context, said_before=claim.said_before)
                asked.append(("support", f"claim {c}", shown))
            for role, about, shown in asked:
                questions[lead + about] = Question(self._judges[role], lead + about, shown)
        found = dict(zip(questions, await asker.ask(questions.values()), strict=True))

        relevance = {passage: found[about].value for passage, about in passages.items()}
        scores = [
            self._critique(
                candidate, (f"candidate {n} " if len(candidates) > 1 else ""), found, relevance
            )
            for n, candidate in enumerate(candidates, 1)
        ]
        totals = [rounded(score.values["score"]) for score in scores]
        ranking = sorted(range(len(scores)), key=lambda n: -totals[n])
        best = scores[ranking[0]]
        needed = found["retrieval"].value > self._options.retrieval_threshold
        detail: Json = dict(best.detail)
        if len(scores) > 1:
            detail["ranking"] = [
                {"candidate": n + 1, "score": round(totals[n], 6)} for n in ranking
            ]
            detail["best"] = candidates[ranking[0]].output
        return Score(best.values | {"retrieval_needed": float(needed)}, detail=detail)

    def _critique(
        self,
        candidate: Candidate,
        lead: str,
        found: Mapping[str, Finding],
        relevance: Mapping[str, float],
    ) -> Score:
        claims = claims_of(candidate.output) if candidate.context else []
        supports = [found[f"{lead}claim {c}"] for c in range(1, len(claims) + 1)]
        relevances = [relevance[passage] for passage in candidate.context]
        values = {"relevance": fmean(relevances)} if relevances else {}
        values |= {"support": fmean(finding.value for finding in supports)} if supports else {}
        values["utility"] = (found[f"{lead}utility"].value - 3) / 2
        total = sum(self._options.weights[name] * value for name, value in values.items())
        detail = {
            "passages": [round(value, 6) for value in relevances],
            "claims": [
                {"text": claim.text, "verdict": f.verdict, "support": round(f.value, 6)}
                for claim, f in zip(claims, supports, strict=True)
            ],
        }
        return Score({"score": total, **values}, detail={k: v for k, v in detail.items() if v})
