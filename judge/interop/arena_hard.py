"""Arena-Hard's `model_judgment` files, of either version."""

from functools import cache

from judge.benchmarks.arena_hard import CONFIGS, NAME, read_config
from judge.benchmarks.arena_hard_2 import ArenaHard2, Options
from judge.benchmarks.common.answer_files import FAILED_CALL
from judge.interop.recorded import Context, Recording, Recordings, Rows, cell, request_for
from judge.scorers.base import JUDGE, Method
from judge.types import Message, Reply


def recordings(rows: Rows, context: Context) -> Recordings:
    path = context.prompt_file(NAME, CONFIGS)
    rubric = read_config(path)

    @cache
    def method(model: str) -> Method:
        return context.method(NAME, model, {JUDGE: rubric}, path)

    for row in rows:
        for game in cell(row, "games", list):
            prompt = cell(row, "user_prompt", str, game)
            # Each attempt follows a line break. Where a second one begins is not marked, so the
            # two are kept as one reply, which is also how upstream reads them.
            text = cell(row, "judgment", str, game).removeprefix("\n")
            failed = set(text.split()) == {FAILED_CALL}
            request = request_for(method(cell(row, "judge", str)), rubric, prompt)
            yield Recording(row.origin, request, None if failed else Reply(text=text))


def recordings_2(rows: Rows, context: Context) -> Recordings:
    """Version 2 keeps every message that was sent."""
    bench = ArenaHard2.name
    path = context.prompt_file(bench, ArenaHard2.prompt_files)

    @cache
    def method(model: str) -> Method:
        rubric = ArenaHard2.read_prompt(path, Options())
        return context.method(bench, model, {JUDGE: rubric}, path)

    for row in rows:
        pin = method(cell(row, "judge", str)).pins[JUDGE]
        for game in filter(None, cell(row, "games", list)):
            messages = tuple(
                Message(cell(row, "role", str, sent), cell(row, "content", str, sent))
                for sent in cell(row, "prompt", list, game)
            )
            judgment = game.get("judgment")
            text = cell(row, "answer", str, judgment) if judgment else FAILED_CALL
            reply = None if text == FAILED_CALL else Reply(text=text)
            yield Recording(row.origin, pin.request(messages=messages), reply)
