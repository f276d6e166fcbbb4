"""The page of `judge view` at the service's root. Each token gets its own runs and no others."""

import asyncio
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse

from judge.jsontext import Json
from judge.report.pages import served_page
from judge.service.page_routes import HEADERS, PageRequest, answer
from judge.service.queue import RunQueue
from judge.service.run_sources import Found
from judge.service.submissions import Submission
from judge.service.view_routes import ViewRoutes

_ENDED_WITHOUT_RESULTS_SHOWN = 5


class _TokensRuns:
    def __init__(self, queue: RunQueue, owner: str) -> None:
        self.title = f"The runs of {owner}" if owner else "Runs"
        self._queue, self._owner = queue, owner

    def finished(self) -> dict[str, Found]:
        return {run.id: Found(_name(run), run.run_folder) for run in self._own() if run.has_results}

    def find(self, run_id: str) -> Found | None:
        return self.finished().get(run_id)

    def unfinished(self) -> list[Json]:
        active = [run for run in self._own() if not run.over]
        ended = [run for run in self._own() if run.over and not run.has_results]
        return [
            {"name": _name(run), "state": run.state, "rows": run.rows, "done": run.done}
            | {"cost_usd": run.usage.cost_usd, "error": run.error}
            for run in (*active, *ended[-_ENDED_WITHOUT_RESULTS_SHOWN:])
        ]

    def _own(self) -> list[Submission]:
        return [run for run in list(self._queue.runs.values()) if run.owner == self._owner]


def _name(run: Submission) -> str:
    return f"{run.choices.name}-{run.id[:8]}"


def add_page(app: FastAPI, queue: RunQueue, state: Path) -> None:
    by_token: dict[str, ViewRoutes] = {}

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return HTMLResponse(served_page("view", "view/"), headers=HEADERS)

    @app.api_route("/view/{route:path}", methods=["GET", "PUT"], include_in_schema=False)
    async def view(route: str, request: Request) -> Response:
        owner = request.scope["account"].name
        if owner not in by_token:
            by_token[owner] = ViewRoutes(_TokensRuns(queue, owner))
        asked = PageRequest(request.method, route, request.url.query, await request.body())
        reply = await asyncio.to_thread(answer, by_token[owner], asked, str(state))
        return Response(reply.body, reply.status, HEADERS, reply.media_type)
