"""The routes that answer at once: one rating, one comparison, one chat completion."""

from typing import Any

from fastapi import FastAPI, Request, Response

from judge.backends.openai.backend import OpenAIBackend
from judge.errors import RequestRejected, UsageError
from judge.runs.single import Comparison, Rating, RowArguments
from judge.service.catalog import Catalog
from judge.service.chat import ChatBody, completion
from judge.service.recent import CACHE_HEADER, REPEAT_HEADER, Repeatable
from judge.service.refusals import Refusal, json_response
from judge.service.schemas import CompareBody, ComparisonReply, RateBody, RatingReply

CHAT_PATH = "/v1/chat/completions"
CALL_PATHS = frozenset({"/v1/rate", "/v1/compare", CHAT_PATH})

_REPEAT_PARAMETER: dict[str, Any] = {
    "name": REPEAT_HEADER,
    "in": "header",
    "description": "Each number is a draw of its own for the same body",
    "schema": {"type": "integer", "minimum": 0, "maximum": 999_999},
}


def add_call_routes(app: FastAPI, catalog: Catalog) -> None:
    def row(body: RateBody, request: Request, kind: str) -> RowArguments:
        name = body.rubric or catalog.default_rubric(body.judge, has_baseline=kind == "pairwise")
        return {
            "reference": body.reference,
            "context": body.context,
            "metadata": body.metadata,
            "rubric": catalog.rubric(name, body.options, for_one_row=kind),
            "options": body.options,
            "budget": request.scope["account"].cap(),
        }

    @app.post("/v1/rate", response_model=RatingReply, tags=["one answer"])
    async def rate(body: RateBody, request: Request) -> Response:
        """Judge one answer."""
        judge, rest = catalog.judge(body.judge), row(body, request, "single")
        rating = await judge.rate(input=body.input, output=body.output, **rest)
        return _verdict(request, judge.name, rating)

    @app.post("/v1/compare", response_model=ComparisonReply, tags=["one answer"])
    async def compare(body: CompareBody, request: Request) -> Response:
        """Judge an answer against a baseline, in both orders."""
        judge, rest = catalog.judge(body.judge), row(body, request, "pairwise")
        comparison = await judge.compare(
            input=body.input, output=body.output, baseline=body.baseline, **rest
        )
        return _verdict(request, judge.name, comparison)

    @app.post(CHAT_PATH, tags=["OpenAI"], openapi_extra={"parameters": [_REPEAT_PARAMETER]})
    async def chat_completion(body: ChatBody, request: Request) -> Response:
        """OpenAI's route, through the cache. `x-judge-cache` says `hit` or `miss`."""
        try:
            judge = catalog.judge(body.model)
        except UsageError as error:
            raise Refusal(404, "model_not_found", str(error), param="model") from None
        if not isinstance(judge.backend, OpenAIBackend):
            message = f"{judge.name} does not speak OpenAI's protocol; /v1/rate can use it"
            raise Refusal(400, "unsupported", message, param="model")
        repeat = request.headers.get(REPEAT_HEADER, "0")
        if not (repeat.isdecimal() and len(repeat) <= 6):
            raise Refusal(
                400, "invalid_request", f"{REPEAT_HEADER}: expected a number from 0 to 999999"
            )
        try:
            requests = body.requests(judge.bare_pin, int(repeat))
        except (ValueError, RecursionError) as error:
            raise Refusal(400, "invalid_request", str(error)) from None
        try:
            replies, paid = await judge.replies(requests, request.scope["account"].cap())
        except RequestRejected as error:
            raise Refusal(400, "provider_refused", str(error)) from None
        response = json_response(completion(requests, replies))
        response.headers[CACHE_HEADER] = "miss" if paid else "hit"
        request.scope["repeatable"] = Repeatable(bytes(response.body), judge.name, len(replies))
        return response

    @app.get("/v1/models", tags=["OpenAI"])
    async def models() -> dict[str, Any]:
        """The judges that the chat route serves."""
        names = (n for n, j in catalog.judges.items() if isinstance(j.backend, OpenAIBackend))
        fields = {"object": "model", "created": 0, "owned_by": "judge"}
        return {"object": "list", "data": [{"id": name, **fields} for name in names]}


def _verdict(request: Request, judge: str, verdict: Rating | Comparison) -> Response:
    judgments = [judgment.to_json() for judgment in verdict.judgments]
    response = json_response(vars(verdict) | {"judgments": judgments})
    request.scope["repeatable"] = Repeatable(bytes(response.body), judge, len(judgments))
    return response
