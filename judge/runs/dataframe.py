"""A run's rows as a pandas DataFrame."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from judge.errors import MissingExtra
from judge.jsontext import Json
from judge.types import Result, Sample

if TYPE_CHECKING:
    from pandas import DataFrame


def data_frame(samples: Iterable[Sample], results: Iterable[Result]) -> "DataFrame":
    try:
        import pandas
    except ImportError:
        raise MissingExtra("Run.to_dataframe", "pandas") from None
    pairs = list(zip(samples, results, strict=False))
    own = pandas.DataFrame([_texts(sample) for sample, _ in pairs])
    scores = pandas.DataFrame([result.scores for _, result in pairs], index=own.index, dtype=float)
    outcome = pandas.DataFrame([_outcome(result) for _, result in pairs])
    metadata = pandas.DataFrame([sample.metadata for sample, _ in pairs], index=own.index)
    # A user's own `score` column must not pass for the judge's.
    taken = {*own.columns, *scores.columns, *outcome.columns}
    metadata = metadata.rename(columns={name: f"metadata.{name}" for name in taken})
    return pandas.concat([own, scores, outcome, metadata], axis="columns").set_index("id")


def _texts(sample: Sample) -> Json:
    """The last turn, which is the one that was scored."""
    turns = {"input": sample.input, "output": sample.output, "baseline": sample.baseline}
    texts: Json = {name: turn[-1] for name, turn in turns.items() if turn}
    return {"id": sample.id, **texts} | (
        {"references": sample.references} if sample.references else {}
    )


def _outcome(result: Result) -> Json:
    reasoning = "\n\n".join(filter(None, (judgment.reasoning for judgment in result.judgments)))
    return {"failure": result.failure and result.failure.cause, "reasoning": reasoning}
