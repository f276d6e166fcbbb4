"""Registers the examples beside this file, and tries them. Run it from the checkout's root.

In a change to judge itself, each would get its line in the registry instead.
"""

from judge import BlockingJudge
from judge.backends.registry import PROVIDERS
from judge.benchmarks.registry import BENCHMARKS
from judge.inputs.logs.registry import LOG_FORMATS
from judge.runs.options.registry import RUN_OPTIONS
from judge.scorers.registry import SCORERS

BENCHMARKS["brevity"] = "brevity:Brevity"
SCORERS["capitals"] = "capitals:Capitals"
RUN_OPTIONS["remark"] = "remark:Remark"
LOG_FORMATS["helpdesk"] = "helpdesk:Helpdesk"
PROVIDERS["acme"] = "acme:AcmeBackend"

with BlockingJudge("acme:model@1") as judge:
    assert judge.score("examples/preds.jsonl", bench="brevity").metrics["brief"].n == 6
    run = judge.score("examples/preds.jsonl", bench="capitals", remark="a trial")
    assert run.metrics["pooled_capitals"].n == 6 and "a trial" in run.summary["notes"]
    thread = [{"by_bot": False, "body": "Hello?"}, {"by_bot": True, "body": "Hello!"}]
    assert judge.score([{"ticket": 7, "thread": thread}]).scored == 1
    assert judge.rate(input="2 + 2?", output="4").score == 7
