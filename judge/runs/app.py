"""`--app`: asks the app under test for each row's answer."""

import asyncio
import dataclasses
import hashlib
import inspect
import os
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from judge.benchmarks.app_answers import APP_COLUMNS, UNASKED, after_last_question
from judge.calls.caller import Caller
from judge.errors import InputError, UsageError, counted
from judge.inputs.columns import Columns
from judge.inputs.records import read_records
from judge.inputs.rows import Source, read_rows, source_name
from judge.inputs.samples import to_sample
from judge.jsontext import Json, canonical, digest
from judge.runs.app_journal import AppJournal
from judge.scorers.base import together
from judge.scorers.guard import APP_ERROR, APP_TIMEOUT, describe_exception
from judge.settings import Settings
from judge.types import NOT_GENERATED, Sample
from judge.user_code.calling import Arguments, UserFunction, in_thread
from judge.user_code.importing import Importer
from judge.user_code.source_hash import source_hash


def _messages(sample: Sample) -> list[Json]:
    """Up to the last question, in the form that OpenAI's chat API takes."""
    messages = []
    for message in sample.conversation:
        sent: Json = {"role": message.role, "content": message.content}
        if message.tool_calls:
            sent["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {
                        "name": call.name,
                        "arguments": canonical(call.arguments).decode(),
                    },
                }
                for call in message.tool_calls
            ]
        messages.append(
            sent | ({"tool_call_id": message.tool_call_id} if message.tool_call_id else {})
        )
    return messages[: after_last_question(messages)]


ARGUMENTS: Arguments = {
    "input": lambda sample: sample.input[-1],
    "messages": _messages,
    "context": lambda sample: [text for text in sample.context if text != UNASKED],
    "metadata": lambda sample: {
        name: cell for name, cell in sample.metadata.items() if cell or name not in APP_COLUMNS
    },
}
"""The reference is not among them: the app must not see it."""


class App:
    def __init__(self, app: Callable[..., Any] | str, importer: Importer) -> None:
        try:
            function = importer.function(app, Path()) if isinstance(app, str) else app
            if not callable(function):
                raise UsageError("expected a function, or MODULE:FUNCTION")
            self._call = UserFunction(function, ARGUMENTS, sole="input")
        except UsageError as error:
            raise UsageError(f"--app: {error}") from error.__cause__
        self._identity = [os.getcwd(), source_hash(function), _file_hash(function)]

    async def answer(
        self,
        questions: Iterator[Sample],
        journal: AppJournal,
        run_key: list[str],
        settings: Settings,
        caller: Caller,
    ) -> None:
        """Put an answer for each row into the journal. `run_key` tells one run from another."""
        if kept := journal.resume(digest([*self._identity, *run_key])):
            caller.warn(
                f"using {counted(kept, 'answer')} that the app gave in an unfinished run. "
                f"To ask again, delete {journal.path}"
            )

        async def work() -> None:
            for sample in questions:
                if journal.find(sample.id) is None:
                    journal.add(sample.id, await _ask(self._call, sample, settings.timeout))

        await together(work() for _ in range(settings.concurrency))


def _file_hash(function: Callable[..., Any]) -> str:
    """An app that was edited after a run was killed starts afresh."""
    try:
        return hashlib.sha256(Path(inspect.getfile(function)).read_bytes()).hexdigest()
    except (OSError, TypeError):
        return ""


def rereadable(source: Source) -> Source:
    """The rows are read once to ask the app, and again to score its answers."""
    if source_name(source) == "stdin":
        return [row.cells for row in read_rows(source, Columns().expected)]
    return list(source) if isinstance(source, Iterator) else source


async def _ask(app: UserFunction, sample: Sample, seconds: float) -> Json:
    started = time.perf_counter()
    try:
        async with asyncio.timeout(seconds) as limit:
            returned = await in_thread(partial(_call, app, sample))
            if inspect.isawaitable(returned):
                returned = await returned
    except (Exception, SystemExit) as error:
        returned = _Raised(error)
    latency = round(time.perf_counter() - started, 4)
    if limit.expired():
        answer = _failed(APP_TIMEOUT, f"the app took over {seconds:g} s (--timeout)")
    elif isinstance(returned, _Raised):
        answer = _failed(APP_ERROR, f"the app raised {describe_exception(returned.error)}")
    else:
        try:
            answer = _answer_of(returned)
        except InputError as error:
            answer = _failed(APP_ERROR, f"the app's answer: {str(error).removeprefix('row 1: ')}")
    answer["metadata"]["latency"] = latency
    return answer


@dataclasses.dataclass
class _Raised:
    error: BaseException


def _call(app: UserFunction, sample: Sample) -> Any:
    """A future cannot carry every exception: a StopIteration would leave it pending for ever."""
    try:
        return app(sample)
    except BaseException as error:
        return _Raised(error)


def _failed(cause: str, message: str) -> Json:
    return {"output": "", "metadata": {NOT_GENERATED: f"{cause}: {message}"}}


def _answer_of(returned: Any) -> Json:
    """From a text, or from `output`, `context`, `messages` and further columns by name."""
    parts = _dumped(returned)
    if isinstance(parts, str | int | float | list):
        parts = {"output": parts}
    if not isinstance(parts, Mapping) or (
        parts.get("output") is None and not parts.get("messages")
    ):
        raise InputError(
            f"expected a text, or a dict with `output` or `messages`, not {type(returned).__name__}"
        )
    given = {name: _dumped(part) for name, part in parts.items() if part is not None}
    columns = next(read_rows([given])).cells
    answer = {name: columns.pop(name) for name in ("output", "context") if name in columns}
    if isinstance(messages := columns.pop("messages", None), list):
        reply, output = messages[after_last_question(messages) :], answer.get("output")
        last = reply[-1] if reply and isinstance(reply[-1], dict) else {}
        if isinstance(output, str) and last.get("content") != output:
            reply.append({"role": "assistant", "content": output})
        if reply:
            answer["output"] = reply
    to_sample(
        next(read_records([{"input": "?", **answer}], Columns()))
    )  # raises if it is unreadable
    nested = columns.pop("metadata") if isinstance(columns.get("metadata"), dict) else {}
    return answer | {"metadata": nested | columns}


def _dumped(value: Any) -> Any:
    """Dataclasses and pydantic models, such as an SDK's messages, as dicts."""
    if isinstance(value, list):
        return [_dumped(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return value.model_dump(exclude_none=True) if hasattr(value, "model_dump") else value
