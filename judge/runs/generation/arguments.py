"""From the keywords of `Judge.generate` to a predictions file, or to its price."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from pydantic import ValidationError

from judge.calls.caller import Caller
from judge.calls.gateway import Gateway
from judge.calls.open_batches import collecting
from judge.errors import UsageError
from judge.files import explain
from judge.inputs.rows import Source
from judge.jsontext import Json
from judge.runs.estimate import Estimate
from judge.runs.execute import OnProgress
from judge.runs.generation.estimate import draft
from judge.runs.generation.predictions import Generation, generate
from judge.runs.generation.recipe import Model, QuestionSet, Recipe
from judge.settings import Settings


class GenerateArguments(TypedDict, total=False):
    """Each is the flag of `judge generate` with the same name. `template` is the text itself."""

    bench: str | None
    data: Source | None
    fields: Mapping[str, str]
    options: Mapping[str, Any]
    limit: int | None
    shots: int | None
    examples: Source | None
    template: str | None
    samples: int
    likelihood: bool
    chat: bool
    temperature: float | str | None
    system_prompt: str | None
    max_tokens: int | None
    params: Mapping[str, Any]
    out: str | os.PathLike[str] | None
    on_progress: OnProgress | None


async def generate_from(
    spec: str, arguments: GenerateArguments, settings: Settings, gateway: Gateway
) -> Generation:
    asked, model = await _read(spec, arguments)
    out = arguments.get("out")
    path = None if out is None else Path(out).expanduser()
    caller = collecting(Caller(gateway))
    return await generate(
        asked, model, settings, caller, out=path, on_progress=arguments.get("on_progress")
    )


async def estimate_from(
    spec: str, arguments: GenerateArguments, settings: Settings, gateway: Gateway
) -> Estimate:
    asked, model = await _read(spec, arguments)
    return (await draft(asked, model, settings, Caller(gateway))).estimate


async def _read(spec: str, arguments: GenerateArguments) -> tuple[QuestionSet, Model]:
    given: Json = {
        name: value
        for name, value in arguments.items()
        if value is not None and name not in ("out", "on_progress")
    }
    try:
        model = Model(model=spec, **{n: given.pop(n) for n in given.keys() & Model.model_fields})
    except ValidationError as error:
        raise UsageError(explain(error)) from None
    return await asyncio.to_thread(QuestionSet, Recipe(**given), chat=model.chat), model
