"""The bodies of the service's own routes. They are also its OpenAPI description."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from judge.types import Usage

State = Literal["queued", "running", "done", "incomplete", "failed", "cancelled"]
Turns = Annotated[
    str | list[str] | list[dict[str, Any]], Field(description="A text, one a turn, or messages")
]
Rows = Annotated[list[dict[str, Any]], Field(min_length=1)]
Options = Annotated[
    dict[str, str | bool | int | float], Field(description="The rubric's, such as `criterion`")
]
JudgeName = Annotated[str | None, Field(description="From /v1/catalog. Default: the first")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class RateBody(Body):
    input: Annotated[Turns, Field(examples=["What is half of 90?"])]
    output: Annotated[Turns, Field(examples=["45"])]
    reference: str | list[str] | None = None
    context: str | list[str] | None = None
    metadata: dict[str, Any] | None = None
    judge: JudgeName = None
    rubric: Annotated[str | None, Field(description="By default, as in `judge score`")] = None
    options: Options = Field(default_factory=dict)


class CompareBody(RateBody):
    baseline: Annotated[Turns, Field(examples=["40"])]


class RunChoices(Body):
    """Each is the flag of `judge score` with the same name."""

    name: Annotated[
        str,
        Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$", description="As if from NAME.jsonl"),
    ] = "rows"
    judge: JudgeName = None
    rubric: str | None = None
    thinking: Literal["strip", "keep"] = "strip"
    checks: Annotated[
        dict[str, dict[str, Any]],
        Field(max_length=32, description="As in a checks file, without code, files or judges"),
    ] = {}
    bench: str | None = None
    options: Options = Field(default_factory=dict)
    fields: dict[str, str] = Field(default_factory=dict)
    group_by: Annotated[list[str], Field(max_length=16)] = []
    limit: Annotated[int | None, Field(ge=1)] = None
    retry_failed: bool = False


class RunBody(RunChoices):
    rows: Annotated[Rows, Field(examples=[[{"input": "What is half of 90?", "output": "45"}]])]
    baseline: Rows | None = None
    data: Rows | None = None


class RatingReply(BaseModel):
    score: float
    reasoning: str
    judgments: list[dict[str, Any]]


class ComparisonReply(BaseModel):
    winner: Literal["output", "baseline", "tie"]
    win_rate: float
    flipped: bool
    reasoning: str
    judgments: list[dict[str, Any]]


class RunReply(BaseModel):
    id: str
    name: str
    judge: str
    state: State
    created: str
    rows: int
    done: int
    usage: Usage
    error: str | None
    warnings: list[str]
    summary: Annotated[dict[str, Any] | None, Field(description="`summary.json`, once it is there")]


class RunPage(BaseModel):
    runs: list[RunReply]
    next_offset: int | None


class ResultPage(BaseModel):
    results: Annotated[list[dict[str, Any]], Field(description="Lines of `results.jsonl`")]
    next_offset: int | None


class Spending(BaseModel):
    limit_usd: float
    spent_usd: float


class AccountReply(BaseModel):
    name: str | None
    budget: Spending | None
    shared_budget: Spending | None


class ErrorDetail(BaseModel):
    message: str
    type: str
    code: str
    param: str | None


class ErrorReply(BaseModel):
    error: ErrorDetail
