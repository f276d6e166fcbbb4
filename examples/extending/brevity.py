"""A benchmark.

`load` is the only part that reads the user's files. It checks all of them, hands over each sample,
and returns a `Setup` with whatever else scoring needs. The scorer may depend only on that, the
sample and replies, which is why the run replays. Raise `InputError` with `sample.origin` for a row
that cannot be used, and return a `Failure` for one that cannot be scored.

To ask a judge, put a rubric in `Setup.rubrics` and return a `SingleScorer`. A published, judged
benchmark subclasses `JudgedBenchmark`, as judge/benchmarks/multichallenge.py does. List
`aggregators` for metrics that are not means, and set `prompt_format` for `judge generate`.
"""

from judge.plugins import (
    RATE,
    Benchmark,
    Columns,
    Score,
    Setup,
    Strict,
    joined_samples,
    parse_options,
)


class Options(Strict):
    words: int = 20  # --option words=N


class Brevity(Benchmark):
    name = "brevity"
    measures = {"brief": RATE}  # the headline comes first

    @classmethod
    def load(cls, job, add):
        setup = Setup(options=parse_options(Options, job.options).model_dump())
        for sample in joined_samples(job, Columns(job.fields), setup.digests, setup.notes):
            add(sample)
        return setup

    def scorer(self, method):
        return self

    async def score(self, sample, caller):
        return Score({"brief": len(sample.output[-1].split()) <= self.setup.options["words"]})
