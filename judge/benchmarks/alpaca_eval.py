"""AlpacaEval 1 and 2: one comparison an instruction, against a fixed baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from judge.benchmarks import alpaca_eval_prompts as prompts
from judge.benchmarks.alpaca_eval_constants import find_constants
from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.answer_files import AnswerReader, questions_in
from judge.benchmarks.common.data_files import BenchmarkFiles
from judge.benchmarks.common.official import Official, OfficialOption, is_upstream, statement
from judge.benchmarks.common.prompt_format import PromptFormat, Sampling, question_of
from judge.benchmarks.datasets import data_folder
from judge.calls.caller import Caller
from judge.errors import UsageError
from judge.inputs.records import Record
from judge.inputs.rows import Source
from judge.jsontext import Json
from judge.metrics.base import Aggregator
from judge.metrics.length_control import DIFFICULTY, LengthControl
from judge.rubrics.loading import load_rubric
from judge.rubrics.schema import Rubric
from judge.scorers import llm_judge
from judge.scorers.base import JUDGE, Method, Scorer
from judge.stats.table import ScoreTable
from judge.types import RATE, Failure, Judgment, Measure, Order, Sample, Score

_INSTRUCTIONS = "e89c753c7062fe16"


class Options(OfficialOption):
    logprobs: bool = True
    """Version 2 asks for one token's probabilities. Without, the judge writes its verdict."""


class Questions(PromptFormat):
    stratify_by = "dataset"

    def questions(self) -> Iterator[Sample]:
        return map(question_of, AlpacaEval.read_questions(self.data))

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(max_tokens=2048)


class AlpacaEval(Benchmark):
    name = "alpaca-eval"
    prompt_format = Questions
    takes = frozenset({"data", "prompts", "baseline"})
    counts = llm_judge.OUTCOME_COUNTS

    annotator: ClassVar = prompts.RANKING
    # Upstream's own file of text_davinci_003's outputs is not what its leaderboard was judged on.
    baselines: ClassVar[tuple[str, ...]] = (
        "results/alpaca-7b-neft/alpaca_eval_gpt4/annotations.json",
        "results/*/alpaca_eval_gpt4/annotations.json",
        "alpaca_eval.json",
    )
    official: ClassVar = Official(
        judges=("gpt-4", "gpt-4-0613", "gpt-4-0314"),
        prompts=("3295a4f2e76b98de",),
        digests={"data": _INSTRUCTIONS, "baseline": "830aeceff3e42888"},
        max_tokens=100,
    )

    @classmethod
    def read_questions(cls, data: Source | None) -> list[Record]:
        return _instructions(BenchmarkFiles(str(cls.name), data, cls.baselines))

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        options = parse_options(Options, job.options)
        # A baseline lists the instructions too, so it can stand in for data that is not at hand.
        at_hand = job.data is not None or data_folder(str(cls.name)).is_dir()
        files = BenchmarkFiles(str(cls.name), job.data if at_hand else job.baseline, cls.baselines)
        rubric = cls._rubric(files, job, options)
        join = AnswerReader(questions=_instructions(files), by_text=True)
        constants = find_constants(files) if cls.annotator is prompts.WEIGHTED else None
        if constants and len(constants.difficulties) != len(join.questions):
            constants = None
        places = {question.id: question.position for question in join.questions}
        baseline = job.baseline if at_hand and job.baseline is not None else files.questions
        for row, sample in enumerate(join.samples(job.predictions, job.fields, baseline)):
            if constants:  # upstream goes by the row's number, which a missing row shifts
                place = row if options.official else places[sample.id]
                sample.metadata[DIFFICULTY] = constants.difficulties[place]
            add(sample)
        return Setup(
            options=options.model_dump(exclude_defaults=True),
            rubrics={JUDGE: rubric},
            constants={"rows": len(join.questions)}
            | ({"fixed_rows": constants.fixed_rows} if constants else {}),
            digests=join.digests,
            notes=join.notes,
        )

    @classmethod
    def _rubric(cls, files: BenchmarkFiles, job: Job, options: Options) -> Rubric:
        if path := files.prompts(job.prompts, *cls.annotator.files):
            if not options.logprobs:
                raise UsageError("--option logprobs=false needs --prompts builtin")
            return prompts.read_prompt(path, cls.annotator)
        weighted = cls.annotator is prompts.WEIGHTED and options.logprobs
        return load_rubric("alpaca-eval/weighted" if weighted else "alpaca-eval/written")

    @property
    def measures(self) -> dict[str, Measure]:
        return {"win_rate": RATE, "lc_win_rate": RATE} | llm_judge.pairwise_measures(
            both_orders=False
        )

    def scorer(self, method: Method) -> Scorer:
        return Preference(self.setup.rubrics[JUDGE], method, self._has_difficulties(method))

    @property
    def aggregators(self) -> list[Aggregator]:
        return [LengthControl(self.setup.constants.get("fixed_rows", []))]

    def remarks(self, table: ScoreTable) -> list[str]:
        if self.annotator is prompts.WEIGHTED or self.setup.parser == 1:
            return super().remarks(table)
        return [
            *super().remarks(table),
            "lc_win_rate is not the official length-controlled win rate: it controls for length "
            "alone, without upstream's difficulties of the instructions",
        ]

    def describe(self, method: Method, table: ScoreTable) -> Json:
        differences = self.official.differences(self.setup, method)
        whole = self._has_difficulties(method)
        if not whole and self.annotator is prompts.WEIGHTED:
            differences.append(
                "lc_win_rate controls for length without upstream's difficulties, which "
                + ("belong to its own protocol" if differences else "need df_gamed.csv in the data")
            )
        return statement(differences, table, self.setup.constants["rows"]) | {
            "length_control": "length and difficulty" if whole else "length only"
        }

    def _has_difficulties(self, method: Method) -> bool:
        """They were fitted to one judge, prompt and baseline, and say nothing of any other."""
        return "fixed_rows" in self.setup.constants and not self.official.differences(
            self.setup, replace(method, repeats=1)
        )


class Questions2(Questions):
    def questions(self) -> Iterator[Sample]:
        return map(question_of, AlpacaEval2.read_questions(self.data))


class AlpacaEval2(AlpacaEval):
    name = "alpaca-eval-2"
    prompt_format = Questions2
    annotator = prompts.WEIGHTED
    baselines = (
        "results/gpt4_1106_preview/model_outputs.json",
        "alpaca_eval_gpt4_baseline.json",
        "model_outputs.json",
    )
    official = Official(
        judges=(prompts.WEIGHTED.model,),
        prompts=("177722733c8f45ea",),
        digests={"data": _INSTRUCTIONS, "baseline": "90769a701660aa01"},
        temperature=1,
        max_tokens=1,
    )


class Preference(llm_judge.PairwiseScorer):
    def __init__(self, rubric: Rubric, method: Method, with_difficulty: bool = False) -> None:
        read = prompts.read_letter if rubric.verdict.form == "token" else prompts.read_ranking
        upstream = is_upstream(rubric) and not method.direct
        if upstream and method.weighted and read is prompts.read_ranking:
            raise UsageError("the official ranking cannot be weighted; alpaca-eval-2 is")
        super().__init__(rubric, method, read=read if upstream else None)
        self._with_difficulty = with_difficulty

    def orders(self, sample: Sample) -> Sequence[Order]:
        return [prompts.order_of(sample.input[-1])]

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        outcome: Score | Failure
        if sample.output == sample.baseline:
            draw = [Judgment(key="", value=0.5)]
            values = llm_judge.pairwise_values(sample, draw, weighted=True)
            outcome = Score(values, detail={"unjudged": "the answers are the same"})
        else:
            outcome = await super().score(sample, caller)
        if self._with_difficulty and isinstance(outcome, Score):
            outcome.values[DIFFICULTY] = sample.metadata[DIFFICULTY]
        return outcome


def _instructions(files: BenchmarkFiles) -> list[Record]:
    """The baseline's file is also the list of instructions."""
    return [
        replace(question, metadata={k: v for k, v in question.metadata.items() if k == "dataset"})
        for question in questions_in(files.questions)
    ]
