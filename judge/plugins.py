"""What a backend, a scorer or a benchmark in another package is built from."""

from judge.backends.base import Backend, Transient
from judge.benchmarks.base import Benchmark, Job, Setup, parse_options
from judge.benchmarks.plain import joined_samples
from judge.calls.caller import Caller
from judge.errors import CallFailed, InputError, ProviderError
from judge.inputs.columns import Columns
from judge.scorers.base import Method
from judge.scorers.llm_judge import SingleScorer
from judge.settings import Strict
from judge.types import RATE, Failure, Measure, Reply, Request, Sample, Score

__all__ = [
    "RATE",
    "Backend",
    "Benchmark",
    "CallFailed",
    "Caller",
    "Columns",
    "Failure",
    "InputError",
    "Job",
    "Measure",
    "Method",
    "ProviderError",
    "Reply",
    "Request",
    "Sample",
    "Score",
    "Setup",
    "SingleScorer",
    "Strict",
    "Transient",
    "joined_samples",
    "parse_options",
]
