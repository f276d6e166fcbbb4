"""Runs as HTML: the parts that `judge view` serves, and all of them as one file."""

import base64
import gzip
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import BinaryIO

from judge import jsontext
from judge.jsontext import Json, valid_unicode
from judge.report.charts import Chart
from judge.report.pages import inlined, template
from judge.report.rows import Rows
from judge.report.run_view import RunView

CHUNK_ROWS = 100


def write_html(runs: Sequence[RunView], charts: Sequence[Chart], file: BinaryIO) -> None:
    """A file that needs no network."""
    page = inlined("report") | _context(runs) | {"charts": charts, "packed": _packed_rows(runs)}
    for part in template("report.html").generate(page):
        file.write(valid_unicode(part).encode())


def runs_html(runs: Sequence[RunView]) -> str:
    """The report without its charts and rows, which take longer to work out."""
    return template("runs.html").render(_context(runs), charts=[])


def charts_html(runs: Sequence[RunView], charts: Sequence[Chart]) -> str:
    return template("findings.html").render(runs=runs, charts=charts)


def title_of(runs: Sequence[RunView]) -> str:
    return " · ".join(shown.name for shown in runs) if len(runs) <= 3 else f"{len(runs)} runs"


def _context(runs: Sequence[RunView]) -> Json:
    protocols = [shown.protocol for shown in runs]
    names = dict.fromkeys(name for protocol in protocols for name in protocol)
    return {
        "title": title_of(runs),
        "runs": runs,
        "protocol": {name: [protocol.get(name, "-") for protocol in protocols] for name in names},
        "rubrics": _rubrics(runs),
    }


def _rubrics(runs: Sequence[RunView]) -> list[tuple[str, str]]:
    """Each distinct rubric once, with the template that this judge was given."""
    texts = (
        (rubric.name, (spec.method.direct and rubric.direct.prompt) or rubric.prompt)
        for shown in runs
        for spec in shown.run.manifest.scorers
        for rubric in spec.setup.rubrics.values()
    )
    return list(dict.fromkeys(texts))


def _packed_rows(runs: Sequence[RunView]) -> Iterator[str]:
    """The index, then the texts in chunks that the page opens only when it needs them.

    So the page starts at once however long the run is, and neither side holds every prompt.
    """
    with closing(Rows(runs)) as rows:
        numbers = range(len(rows))
        yield _pack(rows.index() | {"chunk": CHUNK_ROWS, "excerpts": rows.excerpts(numbers)})
        for start in numbers[::CHUNK_ROWS]:
            chunk = numbers[start : start + CHUNK_ROWS]
            yield _pack([{"details": rows.details(n), "calls": rows.calls(n)} for n in chunk])


def _pack(value: object) -> str:
    return base64.b64encode(gzip.compress(jsontext.line(value), 4, mtime=0)).decode()
