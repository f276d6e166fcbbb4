"""A reward model's score for each answer, and against a baseline its preference."""

from judge.benchmarks.base import USERS_JUDGE, AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.plain import joined_samples
from judge.calls.caller import Caller
from judge.errors import InputError, RequestRejected
from judge.inputs.columns import Columns
from judge.inputs.join import ContentHash
from judge.rubrics.prompts import conversation
from judge.scorers.base import JUDGE, Method, Scorer, together
from judge.settings import Strict
from judge.types import RATE, Judgment, Measure, Pin, Sample, Score


class Options(Strict):
    """It has none."""


class Reward(Benchmark):
    name = "reward"
    takes = frozenset({"baseline", "data"})

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        parse_options(Options, job.options)
        setup, baselines, paired = Setup(models={JUDGE: USERS_JUDGE}), ContentHash(), None
        for sample in joined_samples(job, Columns(job.fields), setup.digests, setup.notes):
            if paired not in (None, bool(sample.baseline)):
                raise InputError(f"{sample.origin}: some rows have a baseline, and some have none")
            if paired := bool(sample.baseline):
                baselines.add(sample.id, sample.baseline)
            add(sample)
        if paired:
            setup.digests.setdefault("baseline", baselines.hexdigest())
        return setup

    @property
    def measures(self) -> dict[str, Measure]:
        if "baseline" not in self.setup.digests:
            return {"reward": Measure()}
        return {"win_rate": RATE, "reward": Measure(), "baseline_reward": Measure()}

    def scorer(self, method: Method) -> Scorer:
        return _RewardScorer(method.pins[JUDGE])


class _RewardScorer:
    def __init__(self, pin: Pin) -> None:
        self._pin = pin

    async def score(self, sample: Sample, caller: Caller) -> Score:
        sides = filter(None, (sample.output, sample.baseline))
        judgments = await together(self._reward(sample, turns, caller) for turns in sides)
        own, *rival = (judgment.value or 0.0 for judgment in judgments)
        values = {"reward": own}
        for other in rival:
            values |= {"win_rate": ((own > other) + (own >= other)) / 2, "baseline_reward": other}
        return Score(values, tuple(judgments))

    async def _reward(self, sample: Sample, answers: list[str], caller: Caller) -> Judgment:
        messages = conversation(sample.input, answers)
        request = self._pin.request(kind="classification", messages=messages)
        reply = await caller.call(request)
        if "score" not in reply.data:
            raise RequestRejected(f"{self._pin.spec} has several labels, so it is no reward model")
        return Judgment(
            key=request.key, verdict=f"{reply.data['score']:g}", value=reply.data["score"]
        )
