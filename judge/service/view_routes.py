"""What the page of `judge view` and `judge serve` asks: the list, a report, its rows, labels."""

import threading
from collections import OrderedDict
from collections.abc import MutableMapping, Sequence
from dataclasses import replace
from functools import cached_property
from weakref import WeakValueDictionary

from judge import jsontext
from judge.errors import JudgeError, UsageError
from judge.jsontext import Json
from judge.report.breakdowns import breakdowns
from judge.report.html import charts_html, runs_html, title_of
from judge.report.leaderboard import standings
from judge.report.overview import Listed, overview_html
from judge.report.rows import Rows, RunRows
from judge.report.run_view import RunView
from judge.runs.run import SUMMARY, Run
from judge.service.label_file import default_labels
from judge.service.label_routes import LabelRoutes
from judge.service.page_routes import NotFound, PageRequest
from judge.service.run_sources import Found, RunSource

_MOST_RUNS = 16
_MOST_EXCERPTS = 200
_KEPT_OPEN = 4


class _Opened:
    """Runs that are shown together. Each part is worked out when the page first asks for it."""

    def __init__(self, runs: Sequence[RunView], read: MutableMapping[Run, RunRows]) -> None:
        self.runs, self._read = runs, read

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.runs, self._read)

    @cached_property
    def charts(self) -> str:
        return charts_html(self.runs, [*standings(self.runs, {}), *breakdowns(self.runs)])

    @cached_property
    def labels(self) -> LabelRoutes:
        run = self.runs[0].run
        return LabelRoutes(run, default_labels(run.folder))


class ViewRoutes:
    def __init__(self, source: RunSource) -> None:
        self._source = source
        self._read: dict[str, RunView] = {}
        self._opened: OrderedDict[object, _Opened] = OrderedDict()
        self._rows = WeakValueDictionary[Run, RunRows]()
        self._lock = threading.Lock()

    def __call__(self, request: PageRequest) -> Json:
        if request.route.startswith("label/"):
            own = replace(request, route=request.route.removeprefix("label/"))
            return self._open(request.values("run")[:1]).labels(own)
        if request.method != "GET":
            raise NotFound("there is no such route")
        if request.route == "runs":
            return self._overview(request)
        opened = self._open(request.values("run"))
        match request.route:
            case "report":
                return {"title": title_of(opened.runs), "html": runs_html(opened.runs)}
            case "charts":
                return {"html": opened.charts}
            case "index":
                return opened.rows.index()
            case "excerpts":
                return {"excerpts": opened.rows.excerpts(_rows_named(request, opened.rows))}
            case "details":
                return {"details": opened.rows.details(_rows_named(request, opened.rows)[0])}
            case "calls":
                return {"calls": opened.rows.calls(_rows_named(request, opened.rows)[0])}
            case "search":
                return {"rows": opened.rows.search(request.values("term"))}
        raise NotFound("there is no such route")

    def _overview(self, request: PageRequest) -> Json:
        """The page asks again every few seconds, and gets the list only if that has changed."""
        listed, unreadable = [], []
        finished = self._source.finished()
        for id_, found in finished.items():
            try:
                listed.append(Listed(id_, self._view(id_, found)))
            except (JudgeError, OSError) as error:
                why = str(error).replace(str(found.folder), found.name)
                unreadable.append({"name": found.name, "state": "unreadable", "error": why})
        self._read = {id_: shown for id_, shown in list(self._read.items()) if id_ in finished}
        terms, series = request.values("term"), request.value("series")
        version = jsontext.digest([terms, series, [[e.id, e.shown.written] for e in listed]])
        reply = {"title": self._source.title, "version": version}
        if version != request.value("version"):
            reply["html"] = overview_html(listed, terms, series)
        return reply | {"unfinished": [*self._source.unfinished(), *unreadable]}

    def _view(self, run_id: str, found: Found) -> RunView:
        written = (found.folder / SUMMARY).stat().st_mtime_ns
        if (shown := self._read.get(run_id)) is None or shown.written != written:
            shown = RunView(Run(found.folder), found.name, 0, found.name)
            # Read now, so that a damaged folder is found now and a later rewrite is noticed.
            _ = shown.written, shown.task
            self._read[run_id] = shown
        return shown

    def _open(self, run_ids: Sequence[str]) -> _Opened:
        ids = list(dict.fromkeys(run_ids))
        if not 0 < len(ids) <= _MOST_RUNS:
            raise UsageError(f"choose from 1 to {_MOST_RUNS} runs")
        runs = []
        for id_ in ids:
            if not (found := self._source.find(id_)) or not (found.folder / SUMMARY).is_file():
                raise NotFound(f"there is no run {id_!r}")
            runs.append(self._view(id_, found))
        key = tuple((id_, shown.written) for id_, shown in zip(ids, runs, strict=True))
        with self._lock:
            if key not in self._opened:
                numbered = [replace(shown, index=n) for n, shown in enumerate(runs)]
                self._opened[key] = _Opened(numbered, self._rows)
            self._opened.move_to_end(key)
            if len(self._opened) > _KEPT_OPEN:
                self._opened.popitem(last=False)
            return self._opened[key]


def _rows_named(request: PageRequest, rows: Rows) -> list[int]:
    names = request.value("rows").split(",")[:_MOST_EXCERPTS]
    if not all(name.isdecimal() and len(name) < 10 and int(name) < len(rows) for name in names):
        raise NotFound("there is no such row")
    return list(map(int, names))
