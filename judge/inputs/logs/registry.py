"""Log formats, in the order in which they are tried. A new one is one file and one line here."""

from pkgutil import resolve_name
from typing import Any

from judge.inputs.logs.base import LogFormat

LOG_FORMATS: dict[str, str] = {
    "batch": "judge.inputs.logs.batch:Batch",
    "api-calls": "judge.inputs.logs.api_calls:ApiCalls",
    "opentelemetry": "judge.inputs.logs.opentelemetry:OpenTelemetry",
    "langfuse": "judge.inputs.logs.langfuse:Langfuse",
    "langsmith": "judge.inputs.logs.langsmith:LangSmith",
    "inspect": "judge.inputs.logs.inspect:Inspect",
    "lm-eval": "judge.inputs.logs.lm_eval:LmEval",
    "promptfoo": "judge.inputs.logs.promptfoo:Promptfoo",
    "deepeval": "judge.inputs.logs.deepeval:DeepEval",
    "deepeval-run": "judge.inputs.logs.deepeval:DeepEvalRun",
    "ragas": "judge.inputs.logs.ragas:Ragas",
    "tau-bench": "judge.inputs.logs.tau_bench:TauBench",
    "tau2": "judge.inputs.logs.tau2:Tau2",
}

_RESOLVED: dict[str, type[LogFormat]] = {}


def format_of(first: Any) -> type[LogFormat] | None:
    """The format of a file that begins with this record. `None` for an ordinary table."""
    for path in LOG_FORMATS.values() if isinstance(first, dict) else ():
        if path not in _RESOLVED:
            _RESOLVED[path] = resolve_name(path)
        if _RESOLVED[path].recognises(first):
            return _RESOLVED[path]
    return None
