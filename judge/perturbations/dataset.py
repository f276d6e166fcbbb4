"""Writes a dataset with its variants, for `judge perturb`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from judge import jsontext
from judge.benchmarks.common.questions import has_choices, read_questions
from judge.errors import InputError, UsageError
from judge.files import replacing
from judge.inputs.rows import Source, refuse_newer_rows, source_name
from judge.inputs.traits import ORIGINAL, PERTURBATION
from judge.inputs.words import load_words
from judge.jsontext import Json
from judge.perturbations.families import families_of, with_variants
from judge.perturbations.registry import Perturber
from judge.types import PathLike, Sample

PERTURB_FORMAT = 1
MOST_COPIES = 100


def perturb(
    data: Source,
    out: PathLike,
    *,
    bench: str | None = None,
    only: Sequence[str] = (),
    seed: int = 0,
    copies: int = 1,
    limit: int | None = None,
    words: PathLike | None = None,
    fields: Mapping[str, str] | None = None,
    options: Mapping[str, Any] | None = None,
) -> Json:
    """Write each question and its variants to `out`. Gives what `judge perturb --json` prints."""
    if not 1 <= copies <= MOST_COPIES or (limit is not None and limit < 1):
        raise UsageError(f"--copies must be from 1 to {MOST_COPIES}, and --limit at least 1")
    perturber = Perturber(
        load_words(words), [only] if isinstance(only, str) else only, seed, copies
    )
    path = Path(out).expanduser()
    _check_target(path)
    if bench is None:
        data = list(data) if isinstance(data, Iterator) else data  # it is read twice
        bench = "multiple-choice" if has_choices(data) else None
    every = list(read_questions(data, bench, fields or {}, options or {}))
    families = families_of(every)
    if limit:
        drawn = set(sorted(families, key=lambda name: jsontext.digest([seed, name]))[:limit])
        families = {name: family for name, family in families.items() if name in drawn}

    items: Counter[str] = Counter()
    rows: Counter[str] = Counter()
    taken = {question.id for question in every}

    def lines() -> Iterator[bytes]:
        for family in families.values():
            whole = with_variants(family, perturber, taken)
            kinds = [variant.metadata[PERTURBATION] for variant in whole[len(family) :]]
            rows.update(kinds)
            items.update(set(kinds))
            yield from (jsontext.line(_row(question)) for question in whole)
        if not rows:
            raise InputError(f"{source_name(data)}: no question is changed by these perturbations")

    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.writelines(lines())
    tried = [
        k for k in perturber.kinds if any(perturber.applies(k, f[0]) for f in families.values())
    ]
    return {
        "format": PERTURB_FORMAT,
        "path": str(path),
        "bench": bench,
        "seed": seed,
        "items": len(families),
        "rows": sum(map(len, families.values())) + rows.total(),
        "perturbations": {kind: {"items": items[kind], "variants": rows[kind]} for kind in tried},
    }


def _row(question: Sample) -> Json:
    texts = {
        "input": question.input,
        "context": question.context,
        "reference": question.references,
        "baseline": question.baseline,
    }
    row: Json = {"id": question.id}
    row |= {name: text if len(text) > 1 else text[0] for name, text in texts.items() if text}
    if question.system:
        row["system"] = question.system
    return row | question.metadata | row


def _check_target(path: Path) -> None:
    """Only a file of variants may be written over."""
    if path.name.lower().endswith((".csv", ".tsv", ".json", ".gz", ".parquet")):
        raise UsageError(f"--out {path}: variants are written as JSON Lines, so name it .jsonl")
    if not path.exists():
        return
    if path.is_file():
        refuse_newer_rows(path)
        with path.open("rb") as file:
            first = file.readline()
        if not first or f'"{PERTURBATION}": "{ORIGINAL}"'.encode() in first:
            return
    raise UsageError(f"{path} holds something else, and was left as it is. Choose another --out")
