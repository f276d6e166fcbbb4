"""The service, put together."""

import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, get_args

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from judge.calls.budget import Budget
from judge.errors import JudgeError
from judge.jsontext import Json, rounded
from judge.service.accounts import Accounts, Ledger
from judge.service.call_routes import CHAT_PATH, add_call_routes
from judge.service.catalog import Catalog
from judge.service.config import Config
from judge.service.guard import DOCS_FILES, OPEN_PATHS, Guard
from judge.service.metrics import Metrics
from judge.service.queue import RunQueue
from judge.service.refusals import Refusal, refusal_for
from judge.service.run_routes import add_run_routes
from judge.service.schemas import AccountReply, ErrorReply, Spending, State
from judge.service.served import served_judges
from judge.service.service_page import add_page
from judge.version import __version__

_PROBLEMS_SHOWN = 5
_TYPE = re.compile(r"(str|bool|int|float)$|list\[")


@asynccontextmanager
async def running_service(config: Config, flags: Json, state: Path) -> AsyncIterator[ASGIApp]:
    """`flags` are the arguments of `Judge`. Whatever is wrong with the set-up is raised here."""
    metrics = Metrics()
    judges = served_judges(config, flags, metrics)
    catalog = Catalog(config, judges)
    accounts = Accounts(config, judges[0].settings.max_cost, Ledger(state / "spending.json"))
    queue = RunQueue(state.absolute() / "runs", catalog, accounts, config.limits, metrics)

    app = FastAPIOffline(
        title="judge",
        version=__version__,
        summary="One judge, one cache and one budget for a team.",
        responses={status: {"model": ErrorReply} for status in ("4XX", "5XX")},
        generate_unique_id_function=lambda route: route.name,
        redoc_url=None,
        static_url=DOCS_FILES,
        swagger_ui_parameters={"validatorUrl": None},
    )
    add_call_routes(app, catalog)
    add_run_routes(app, queue)
    add_page(app, queue, state.absolute())
    _add_service_routes(app, catalog, queue, metrics)
    for kind in (JudgeError, RequestValidationError, HTTPException, OSError):
        app.add_exception_handler(kind, _respond_to_error)
    if accounts.need_tokens:
        _describe_tokens(app.openapi())

    async with AsyncExitStack() as stack:
        for judge in judges:
            stack.push_async_callback(judge.aclose)
            await judge.start(capped=accounts.capped)
        stack.push_async_callback(queue.stop)
        queue.resume()
        yield Guard(app, accounts, config.limits, metrics)


def _add_service_routes(app: FastAPI, catalog: Catalog, queue: RunQueue, metrics: Metrics) -> None:
    @app.get("/v1/catalog", tags=["service"])
    async def get_catalog() -> dict[str, Any]:
        """The judges, rubrics and benchmarks that a request may name."""
        return catalog.to_json()

    @app.get("/v1/account", tags=["service"])
    async def get_account(request: Request) -> AccountReply:
        """This token's budget, and the one that all tokens share."""
        account = request.scope["account"]
        return AccountReply(
            name=account.name or None,
            budget=_spending(account.budget),
            shared_budget=_spending(account.shared_budget),
        )

    @app.get("/health", include_in_schema=False)
    @app.get("/v1/health", tags=["service"])
    async def health() -> dict[str, str]:
        """It needs no token, and calls no provider."""
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    @app.get("/v1/metrics", tags=["service"], response_class=PlainTextResponse)
    async def get_metrics() -> Response:
        """For Prometheus."""
        counts = Counter(run.state for run in queue.runs.values())
        for state in get_args(State):
            metrics.runs.labels(state).set(counts[state])
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)


def _spending(budget: Budget | None) -> Spending | None:
    if budget is None:
        return None
    return Spending(limit_usd=budget.limit, spent_usd=rounded(budget.spent))


def _describe_tokens(description: Json) -> None:
    """The guard checks tokens before any route, so FastAPI does not know of them."""
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path in description["paths"].keys() - OPEN_PATHS:
        for operation in description["paths"][path].values():
            operation["security"] = [{"token": []}]


async def _respond_to_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        refusal = _invalid(error, 400 if request.scope["path"] == CHAT_PATH else 422)
    elif isinstance(error, HTTPException):
        code = "not_found" if error.status_code == 404 else "invalid_request"
        refusal = Refusal(error.status_code, code, error.detail, headers=error.headers)
    elif isinstance(error, JudgeError):
        refusal = refusal_for(error)
    else:
        cause = getattr(error, "strerror", None)
        refusal = Refusal(503, "storage", f"the service cannot use its folder: {cause}")
    return refusal.response()


def _invalid(error: RequestValidationError, status: int) -> Refusal:
    """Each problem with its place, and none of the values, which may be large or private."""
    problems: dict[str, list[str]] = {}
    for problem in error.errors()[:_PROBLEMS_SHOWN]:
        # A field that may have several types has a problem for each, with the type in its place.
        place = ".".join(str(step) for step in problem["loc"][1:] if not _TYPE.match(str(step)))
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            cause = "this field is not served"
        elif problem["type"] == "json_invalid":
            place, cause = "", f"the body is not JSON (at character {place})"
        problems.setdefault(place, []).append(cause)
    message = "; ".join(
        (f"{place}: " if place else "") + ", or: ".join(dict.fromkeys(causes))
        for place, causes in problems.items()
    )
    return Refusal(status, "invalid_request", message, param=next(iter(problems))[:200] or None)
