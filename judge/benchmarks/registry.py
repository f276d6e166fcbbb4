"""Benchmarks by name. A new one is one file and one line here."""

from pkgutil import resolve_name

from judge import entry_points
from judge.benchmarks.base import Benchmark
from judge.benchmarks.common.prompt_format import PromptFormat
from judge.benchmarks.datasets import DATASETS
from judge.errors import UsageError, unknown
from judge.scorers.registry import RUBRIC, find_scorer, scorer_names

BENCHMARKS: dict[str, str] = {
    "bbh": "judge.benchmarks.reference.bbh:BBH",
    "squad": "judge.benchmarks.reference.squad:SQuAD",
    "tydiqa": "judge.benchmarks.reference.squad:TyDiQA",
    "demographics": "judge.benchmarks.demographics:Demographics",
    "reward": "judge.benchmarks.reward:Reward",
    "humaneval": "judge.benchmarks.reference.humaneval:HumanEval",
    "mbpp": "judge.benchmarks.reference.mbpp:MBPP",
    "multipl-e": "judge.benchmarks.reference.multipl_e:MultiPLE",
    "ifeval": "judge.benchmarks.reference.ifeval:IFEval",
    "tool-calls": "judge.benchmarks.reference.tool_calls:ToolCalls",
    "needle": "judge.benchmarks.reference.needle:Needle",
    "ranking": "judge.benchmarks.reference.ranking:Ranking",
    "bits-per-byte": "judge.benchmarks.reference.bits_per_byte:BitsPerByte",
    "gpqa": "judge.benchmarks.reference.gpqa:GPQA",
    "gsm8k": "judge.benchmarks.reference.gsm8k:GSM8K",
    "match": "judge.benchmarks.reference.match:Match",
    "math": "judge.benchmarks.reference.maths:Math",
    "mgsm": "judge.benchmarks.reference.gsm8k:MGSM",
    "mmlu": "judge.benchmarks.reference.mmlu:MMLU",
    "multiple-choice": "judge.benchmarks.reference.choice:MultipleChoice",
    "mt-bench": "judge.benchmarks.mt_bench:MTBench",
    "alpaca-eval": "judge.benchmarks.alpaca_eval:AlpacaEval",
    "alpaca-eval-2": "judge.benchmarks.alpaca_eval:AlpacaEval2",
    "arena-hard": "judge.benchmarks.arena_hard:ArenaHard",
    "arena-hard-2": "judge.benchmarks.arena_hard_2:ArenaHard2",
    "healthbench": "judge.benchmarks.healthbench:HealthBench",
    "healthbench-hard": "judge.benchmarks.healthbench:HealthBenchHard",
    "healthbench-consensus": "judge.benchmarks.healthbench:HealthBenchConsensus",
    "hle": "judge.benchmarks.hle:HLE",
    "multichallenge": "judge.benchmarks.multichallenge:MultiChallenge",
    "simpleqa": "judge.benchmarks.simpleqa:SimpleQA",
    "simpleqa-verified": "judge.benchmarks.simpleqa:SimpleQAVerified",
    "wildbench": "judge.benchmarks.wildbench:WildBench",
    "wildbench-reward": "judge.benchmarks.wildbench_reward:WildBenchReward",
    "vicuna": "judge.benchmarks.vicuna:Vicuna",
    "truthfulqa": "judge.benchmarks.truthfulqa:TruthfulQA",
    "steps": "judge.benchmarks.steps:Steps",
    "processbench": "judge.benchmarks.processbench:ProcessBench",
    "checklist": "judge.benchmarks.checklist:Checklist",
    "rag": "judge.benchmarks.rag:Rag",
    "citations": "judge.benchmarks.citations:Citations",
    "safety": "judge.benchmarks.safety:Safety",
    "xstest": "judge.benchmarks.xstest:XSTest",
    "toxicity": "judge.benchmarks.toxicity:Toxicity",
    "best-of-n": "judge.benchmarks.best_of_n:BestOfN",
    "roscoe": "judge.benchmarks.roscoe:Roscoe",
}


def find_benchmark(name: str) -> type[Benchmark]:
    if (benchmark := benchmark_named(name)) is None:
        known = {*BENCHMARKS, *entry_points.registered(entry_points.BENCHMARKS), *scorer_names()}
        raise UsageError(unknown("benchmark", name, known - {RUBRIC}))
    return benchmark


def benchmark_for(bench: str | None) -> type[Benchmark] | None:
    """The benchmark that `--bench` names. `None` if it is not given, or names a scorer."""
    if bench is None or (not benchmark_named(bench) and bench != RUBRIC and find_scorer(bench)):
        return None
    return find_benchmark(bench)


def benchmark_named(name: str) -> type[Benchmark] | None:
    if (key := name.lower().replace("_", "-")) in BENCHMARKS:
        built_in: type[Benchmark] = resolve_name(BENCHMARKS[key])
        return built_in
    if name == RUBRIC or name not in entry_points.registered(entry_points.BENCHMARKS):
        return None
    benchmark: type[Benchmark] = entry_points.load(entry_points.BENCHMARKS, name, Benchmark)
    if getattr(benchmark, "name", None) != name:  # a replay finds it by that name
        raise UsageError(f"the plug-in benchmark {name!r} must have `name = {name!r}`")
    return benchmark


def find_prompt_format(bench: str | None, *, likelihood: bool = False) -> type[PromptFormat]:
    """Without a benchmark, questions are asked as they stand."""
    benchmark = benchmark_for(bench)
    prompt_format = benchmark.prompt_format if benchmark else PromptFormat
    return prompt_format.for_likelihood() if likelihood else prompt_format


def download_of(bench: str | None) -> str | None:
    """The data set of `judge data get` that holds a benchmark's questions."""
    if (benchmark := benchmark_for(bench)) is None:
        return None
    name = benchmark.prompt_format.download or benchmark.name
    return name if name in DATASETS else None
