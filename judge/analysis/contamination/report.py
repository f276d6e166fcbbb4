"""Runs `judge contamination` and builds its report."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from judge.analysis.contamination.corpus import plan_shards
from judge.analysis.contamination.gain import ScoredItems
from judge.analysis.contamination.index import SHORTEST, Items
from judge.analysis.contamination.items import Item, Part, as_run, read_items
from judge.analysis.contamination.scan import Executor, Processes, Scan, scan_corpus
from judge.errors import InputError, UsageError, counted, some
from judge.inputs.rows import Source
from judge.jsontext import Json, rounded
from judge.runs.run import Run
from judge.stats.intervals import Floats
from judge.types import PathLike

REPORT_FORMAT = 1
LONGEST_NGRAM = 128


_TEMPLATE_FROM = 10


def check_contamination(
    data: Source | Run,
    corpus: PathLike | Iterable[PathLike],
    *,
    run: Run | PathLike | None = None,
    metric: str | None = None,
    part: Part = "input",
    bench: str | None = None,
    fields: Mapping[str, str] | None = None,
    options: Mapping[str, Any] | None = None,
    ngram: int = 8,
    threshold: float = 0.5,
    workers: int | None = None,
    state: PathLike | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    _executor: Executor | None = None,
) -> Json:
    """What `judge contamination --json` prints. Each argument is the flag of the same name."""
    if not SHORTEST <= ngram <= LONGEST_NGRAM:
        raise UsageError(f"--ngram must be from {SHORTEST} to {LONGEST_NGRAM}")
    if not 0 < threshold <= 1:
        raise UsageError("--threshold is a share: above 0, and at most 1")
    scored_run = as_run(data) if run is None else run if isinstance(run, Run) else Run(run)
    if metric and not scored_run:
        raise UsageError("--metric needs --run")
    items = read_items(data, part, bench, fields or {}, options or {})
    scored = scored_run and ScoredItems(scored_run, items, metric)
    texts = Items([item.text for item in items], ngram)
    if not len(texts.index.grams):
        raise InputError(f"no item has {SHORTEST} tokens or more, so there is nothing to look for")
    scan = scan_corpus(
        texts.index,
        plan_shards([corpus] if isinstance(corpus, str | os.PathLike) else corpus),
        executor=_executor or Processes(workers),
        state=Path(state).expanduser() if state else user_cache_path("judge") / "scans",
        on_progress=on_progress,
    )
    if not scan.tokens:
        raise InputError("the corpus holds no words")
    lengths = np.where(texts.lengths >= SHORTEST, texts.lengths, np.nan)
    coverage = texts.covered(scan.source >= 0) / lengths
    shares = {item.id: share for item, share in zip(items, coverage.tolist(), strict=True)}
    sources = texts.commonest(scan.source)
    contaminated = np.flatnonzero(coverage >= threshold).tolist()
    unchecked = [name for name, share in shares.items() if np.isnan(share)]
    return {
        "format": REPORT_FORMAT,
        "part": part,
        "ngram": ngram,
        "threshold": threshold,
        "items": len(items),
        "contaminated": [items[number].id for number in contaminated],
        "unchecked": unchecked,
        "coverage": {name: rounded(share) for name, share in shares.items() if share >= 0},
        "found_in": {items[number].id: scan.files[sources[number]] for number in contaminated},
        "corpus": {
            "files": len(scan.files),
            "bytes": scan.size,
            "tokens": scan.tokens,
            "shards": scan.shards,
            "shards_resumed": scan.resumed,
        },
        "run": scored and scored.summary(coverage),
        "notes": _own_file(data, scan) + _notes(items, texts, scan, coverage, threshold),
    }


def _own_file(data: Source | Run, scan: Scan) -> list[str]:
    if not isinstance(data, str | os.PathLike):
        return []
    own = Path(data).expanduser().absolute()
    inside = any(Path(file).is_relative_to(own) for file in scan.files)
    return [f"the corpus includes {data} itself, so its items are found there"] * inside


def _notes(
    items: list[Item], texts: Items, scan: Scan, coverage: Floats, threshold: float
) -> list[str]:
    flagged = coverage >= threshold
    own = texts.covered((scan.source >= 0) & (texts.holders() < _TEMPLATE_FROM))
    reasons = {
        f"under {SHORTEST} tokens, so neither clean nor contaminated": np.isnan(coverage),
        f"contaminated but under {texts.index.size} tokens, so perhaps a common phrase": (
            flagged & (texts.lengths < texts.index.size)
        ),
        f"contaminated only by wording that {_TEMPLATE_FROM} items or more share, such as a "
        "template": flagged & (own < threshold * texts.lengths),
    }
    return [
        f"{counted(len(ids), 'item is', 'items are')} {reason}: {some(ids)}"
        for reason, chosen in reasons.items()
        if (ids := [items[number].id for number in np.flatnonzero(chosen)])
    ]
