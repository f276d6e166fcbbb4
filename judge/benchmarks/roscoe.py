"""Chain metrics without a judge. Higher is better for all of them."""

import os
import re
from dataclasses import replace

from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.columns import check_size, read_parts
from judge.benchmarks.common.judges import local_model
from judge.benchmarks.steps import CHAIN_ROLES, read_steps
from judge.errors import InputError, UsageError
from judge.inputs.rows import Row, Source, read_rows
from judge.jsontext import Json
from judge.scorers.base import Method, Scorer
from judge.scorers.encoders import DEFAULT_NLI
from judge.scorers.roscoe import METRICS, Chain, RoscoeScorer
from judge.scorers.segmentation import Split
from judge.settings import Strict
from judge.types import Measure

MOST_PAIRS = 10_000

_MPNET = "hf:sentence-transformers/all-mpnet-base-v2@e8c3b32edf5434bc2275fc9bab85f82640a19130"
_GPT2 = "hf:openai-community/gpt2@607a30d783dfa663caf39e06633721c8d4cfcd7e"
_T5 = "hf:google-t5/t5-base@a9723ea7f1b39c1eae772870f3b547bf6ef7e6c1"
_RATED = re.compile(
    r"\nCONTEXT:\n(?P<source>.*?)"
    r"(?:\n\\?Solution: (?P<reference>.*?)|\s*Correct Relationship \(Yes or No\):[^\n]*)?"
    r"\s*\nGENERATED RESPONSE:\n(?P<chain>.*?)\n(?:Judge the generated response|JUDGE):",
    re.DOTALL,
)
_FIELD_NAMES = re.compile(r"^(Question|Situation \(Premise\)|Claim \(Hypothesis\)): ", re.MULTILINE)


class Options(Strict):
    embedding: str = _MPNET
    nli: str = DEFAULT_NLI
    language: str = _GPT2
    grammar: str = _T5
    grammar_label: str | None = None
    """For a classifier: its label for an acceptable sentence. Without one, the model is a T5."""
    split: Split = "auto"
    truncate: bool = False


class Roscoe(Benchmark):
    name = "roscoe"
    counts = {"truncated": "truncated"}

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        options = parse_options(Options, job.options)
        specs = {role: getattr(options, role) for role in METRICS}
        models = {role: local_model(role, s) for role, s in specs.items() if s.lower() != "none"}
        if not models:
            raise UsageError("--option: every model is none, so there is nothing to measure")
        if not (options.grammar_label or "t5" in models.get("grammar", "t5").lower()):
            raise UsageError(
                "--option grammar: a model other than T5 needs --option grammar_label=LABEL, "
                "its label for an acceptable sentence"
            )
        setup = Setup(
            options=options.model_dump(exclude={*METRICS}) | {"models": list(models)}, models=models
        )
        job = replace(job, predictions=rated_chains(job.predictions) or job.predictions)
        for sample in read_parts(job, setup, CHAIN_ROLES, read_steps):
            chain = Chain.of(sample, options.split)
            if not chain.source:
                raise InputError(f"{sample.origin}: the input is empty, so the chain has no source")
            check_size(sample, max(len(chain.steps), len(chain.reference)), "steps")
            check_size(sample, len(chain.source), "sentences of input and context")
            if "nli" in models and chain.pairs > MOST_PAIRS:
                raise InputError(
                    f"{sample.origin}: {chain.pairs:,} pairs of steps and sentences are over the "
                    f"limit of {MOST_PAIRS:,}. --option nli=none leaves out the scores of pairs"
                )
            add(sample)
        return setup

    @property
    def measures(self) -> dict[str, Measure]:
        roles = self.setup.options["models"]
        return {name: Measure(0, 1) for role in roles for name in METRICS[role]}

    def scorer(self, method: Method) -> Scorer:
        options = {name: v for name, v in self.setup.options.items() if name != "models"}
        return RoscoeScorer(method, **options)


def rated_chains(source: Source) -> list[Json] | None:
    """The rows of a file of ROSCOE's human ratings, as JUDGE-BENCH publishes them."""
    if not (isinstance(source, str | os.PathLike) and os.path.isfile(source)):
        return None
    if not os.fspath(source).lower().endswith((".json", ".json.gz")):
        return None
    first = next(read_rows(source))
    if not (isinstance(first.cells.get("instances"), list) and "annotations" in first.cells):
        return None
    return [_rated_chain(first, n, item) for n, item in enumerate(first.cells["instances"])]


def _rated_chain(file: Row, position: int, item: Json) -> Json:
    try:
        parts = next(_RATED.finditer(item["instance"]))
        ratings = {
            name.lower().replace(" ", "_"): rating["majority_human"]
            for name, rating in item["annotations"].items()
        }
        return ratings | {
            "id": item["id"],
            "input": _FIELD_NAMES.sub("", parts["source"]),
            "steps": re.split(r"^Step \d+ - *", parts["chain"], flags=re.MULTILINE)[1:],
            "reference": parts["reference"],
        }
    except (LookupError, TypeError, AttributeError, StopIteration):
        raise file.error(f"instances[{position}] is not a rated chain of ROSCOE's") from None
