"""LLM-as-judge evaluation: scores you can reproduce, afford and trust.

What this module exports and the docs name is public. Names load on first use, so that the command
line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judge.version import __version__ as __version__

if TYPE_CHECKING:
    from judge.analysis.comparison import compare_runs as compare_runs
    from judge.analysis.contamination.report import check_contamination as check_contamination
    from judge.analysis.holdout import submit_to_holdout as submit_to_holdout
    from judge.analysis.ranking import rank_runs as rank_runs
    from judge.api import Judge as Judge
    from judge.blocking import BlockingJudge as BlockingJudge
    from judge.calls.budget import Budget as Budget
    from judge.errors import CacheError as CacheError
    from judge.errors import CallFailed as CallFailed
    from judge.errors import InputError as InputError
    from judge.errors import JudgeError as JudgeError
    from judge.errors import ModelDrift as ModelDrift
    from judge.errors import ProviderError as ProviderError
    from judge.errors import RunStopped as RunStopped
    from judge.errors import UsageError as UsageError
    from judge.perturbations.dataset import perturb as perturb
    from judge.reward import Reward as Reward
    from judge.runs.estimate import Estimate as Estimate
    from judge.runs.execute import Progress as Progress
    from judge.runs.replay import replay as replay
    from judge.runs.run import Run as Run
    from judge.runs.single import Comparison as Comparison
    from judge.runs.single import Rating as Rating
    from judge.types import Failure as Failure
    from judge.types import Judgment as Judgment
    from judge.types import Metric as Metric
    from judge.types import Result as Result
    from judge.types import Sample as Sample
    from judge.types import Usage as Usage

_MODULES = {
    "BlockingJudge": "blocking",
    "Budget": "calls.budget",
    "CacheError": "errors",
    "CallFailed": "errors",
    "Comparison": "runs.single",
    "Estimate": "runs.estimate",
    "Failure": "types",
    "InputError": "errors",
    "Judge": "api",
    "JudgeError": "errors",
    "Judgment": "types",
    "Metric": "types",
    "ModelDrift": "errors",
    "Progress": "runs.execute",
    "ProviderError": "errors",
    "Rating": "runs.single",
    "Result": "types",
    "Reward": "reward",
    "Run": "runs.run",
    "RunStopped": "errors",
    "Sample": "types",
    "Usage": "types",
    "UsageError": "errors",
    "check_contamination": "analysis.contamination.report",
    "compare_runs": "analysis.comparison",
    "rank_runs": "analysis.ranking",
    "perturb": "perturbations.dataset",
    "replay": "runs.replay",
    "submit_to_holdout": "analysis.holdout",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'judge' has no attribute {name!r}")
    return getattr(import_module(f"judge.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
