"""Whether an answer's citations back its sentences, and whether each one is needed."""

from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.columns import check_size
from judge.benchmarks.common.judges import local_model, yes_no_rubric
from judge.benchmarks.common.passages import read_grounded
from judge.errors import UsageError
from judge.scorers.base import JUDGE, Method, Scorer
from judge.scorers.citations import NO_CLAIMS, CitationScorer, claims_of
from judge.scorers.encoders import DEFAULT_NLI
from judge.scorers.llm_judge import RubricJudge
from judge.settings import Strict
from judge.types import FAULT_RATE, RATE, Measure

_NLI = "nli"


class Options(Strict):
    nli: str | None = None
    """An NLI model in place of the judge, or `default` for ours."""
    truncate: bool = False
    official: bool = False


class Citations(Benchmark):
    name = "citations"
    takes = frozenset({"data", "rubric"})
    headlines = ("citation_recall", "citation_precision")
    counts = {"truncated": "truncated", NO_CLAIMS: "no_claims_found"}

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        options = parse_options(Options, job.options)
        setup = Setup(options=options.model_dump(exclude={_NLI}), weighted=False)
        if options.nli and job.rubric:
            raise UsageError("--rubric and --option nli= each check the citations. Give one")
        if options.nli:
            spec = DEFAULT_NLI if options.nli == "default" else options.nli
            setup.models[_NLI] = local_model(_NLI, spec)
        elif options.truncate:
            raise UsageError("--option truncate has no use without --option nli=")
        else:
            setup.rubrics[JUDGE] = yes_no_rubric(job, "rag/entailment", "supported")
        for sample in read_grounded(job, setup):
            claims = claims_of(sample.output[-1], official=options.official)
            check_size(sample, len(claims), "sentences")
            check_size(sample, sum(len(claim.cited) for claim in claims), "citations")
            add(sample)
        return setup

    @property
    def measures(self) -> dict[str, Measure]:
        return dict.fromkeys(self.headlines, RATE) | {"invented_citation_rate": FAULT_RATE}

    def scorer(self, method: Method) -> Scorer:
        rubric = self.setup.rubrics.get(JUDGE)
        checker = RubricJudge(rubric, method) if rubric else method.pins[_NLI]
        return CitationScorer(checker, counts_empty=self.setup.parser > 1, **self.setup.options)
