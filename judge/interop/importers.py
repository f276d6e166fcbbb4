"""Other tools' recorded judgments as cache entries."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from judge.cache.entry import Entry
from judge.inputs.rows import read_rows
from judge.interop import alpaca_eval, arena_hard, fastchat, vicuna
from judge.interop.recorded import Context, Recordings, Rows
from judge.thinking import holds_thinking

_FORMATS: dict[tuple[str, ...], Callable[[Rows, Context], Recordings]] = {
    ("judge", "judgment"): fastchat.recordings,
    ("judge", "g1_judgment"): fastchat.recordings,
    ("judge", "games", "uid"): arena_hard.recordings_2,
    ("judge", "games"): arena_hard.recordings,
    ("answer1_id", "answer2_id", "text"): vicuna.recordings,
    ("instruction", "output_1", "output_2"): alpaca_eval.recordings,
}
"""By the columns that give a format away."""
_KEEP = " --thinking keep"


@dataclass
class ImportCounts:
    failed: list[str] = field(default_factory=list)
    """File and line of each call that has no reply."""
    without_reply: int = 0
    """Calls of which only the verdict was kept."""
    origins: dict[str, str] = field(default_factory=dict)
    """By key: the last place where the request was seen."""


def recorded_entries(context: Context, tally: ImportCounts) -> Iterator[Entry]:
    """In the file's order, so that the first reply to a request is the one that a store keeps."""
    rows = read_rows(context.path)
    first = next(rows)
    reader = next((f for names, f in _FORMATS.items() if first.cells.keys() >= {*names}), None)
    if reader is None:
        raise first.error(
            "not a bundle, nor judgments of FastChat, Arena-Hard, Vicuna or alpaca_eval. "
            "`judge cache export` writes a bundle. Grades and battles that come without their "
            "prompts are scored with `judge score FILE --bench NAME --option recorded=true`"
        )
    saw_thinking = False
    for origin, request, reply in reader(chain([first], rows), context):
        if reply is None:
            tally.failed.append(origin)
        else:
            tally.without_reply += "imported" in reply.data
            saw_thinking = saw_thinking or any(map(holds_thinking, request.texts))
            tally.origins[request.key] = origin
            yield Entry.of(request, reply)
    if saw_thinking:  # only a run that shows the judge the same makes the same requests
        for used in [used for used in context.flags if not used.endswith(_KEEP)]:
            context.flags[used + _KEEP] = context.flags.pop(used)
