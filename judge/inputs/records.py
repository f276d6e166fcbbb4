"""One file's rows with their roles worked out. A record may lack any part; a Sample may not."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from judge.errors import InputError, counted
from judge.inputs import conversation
from judge.inputs.columns import ROLES, Columns, label
from judge.inputs.conversation import Conversation, Step, reply_text, thinking_in
from judge.inputs.formats.csv import column_key
from judge.inputs.message_forms import tool_definitions
from judge.inputs.reading import current_reading
from judge.inputs.rows import Row, Source, read_rows
from judge.jsontext import Json
from judge.messages import ChatMessage, with_typed_marks_noted
from judge.types import NOT_GENERATED

log = logging.getLogger(__name__)

T = TypeVar("T")

_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d\d")
_NO_TEXT = [""]
_SIDES = ("asked", "replies")
_IMAGE_COLUMNS = ("image", "images", "image_path", "image_url")
_IMAGE = re.compile(r"\Adata:image/|\.(png|jpe?g|gif|webp)\Z", re.IGNORECASE)


@dataclass(slots=True, kw_only=True)
class Record:
    origin: str
    position: int
    id: str | None = None
    cluster: str | None = None
    input: list[str] = field(default_factory=list)
    output: list[str] = field(default_factory=list)
    baseline: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    system: str | None = None
    metadata: Json = field(default_factory=dict)
    asked: list[list[ChatMessage]] = field(default_factory=list)
    replies: list[list[ChatMessage]] = field(default_factory=list)
    """The messages of each turn's two sides. Both are empty where the texts tell it all."""
    tools: list[Json] = field(default_factory=list)
    thinking: dict[str, list[str]] = field(default_factory=dict)
    ends_with_user: bool = False
    """It is a whole conversation, and its last input has no answer."""

    def to_json(self) -> Json:
        fields = {name: getattr(self, name) for name in self.__slots__}
        return fields | {s: [[m.to_json() for m in turn] for turn in fields[s]] for s in _SIDES}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        sides = {s: [list(map(ChatMessage.from_json, turn)) for turn in stored[s]] for s in _SIDES}
        return cls(**{**stored, **sides})

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.origin}: {cause}")


def read_records(
    source: Source, columns: Columns, *, joined: bool = False, logs: bool = True
) -> Iterator[Record]:
    """Either every row has an id, each its own, or none has.

    A `joined` file (a baseline, questions) need not have the columns that `--field` names.
    Without `logs`, the rows are known not to be another tool's log.
    """
    seen: dict[str, int] = {}
    roles_seen: set[str] = set()
    first: Record | None = None
    empty: dict[str, list[str]] = {"input": [], "baseline": []}
    for position, row in enumerate(
        read_rows(source, columns.expected, as_log=columns.leave_to_reader if logs else None)
    ):
        values, others = columns.split(row, need_fields=not joined)
        roles_seen.update(values)
        record = _record(row, position, values, others)
        if row.logged is not None and not (record.input or joined):
            record.input = [""]  # a batch's replies come without their requests
        first = first or record
        if (record.id is None) != (first.id is None):
            lacking = record if record.id is None else first
            raise lacking.error("the row has no id, and other rows have one")
        if record.id is not None:
            if record.id in seen:
                unit = "line" if ", line " in row.origin else "row"
                one_file = row.origin.rpartition(",")[0] == first.origin.rpartition(",")[0]
                raise row.error(
                    f"duplicate id {record.id!r}, first seen on {unit} {seen[record.id]}"
                    + ("" if one_file else " of this or an earlier file")
                    + _why_repeated(row, record.id, others)
                )
            seen[record.id] = _number_in(row.origin)
        if record.input == _NO_TEXT:
            empty["input"].append(row.origin)
        if record.baseline == _NO_TEXT:
            empty["baseline"].append(row.origin)
        yield record
    for role, origins in empty.items():
        if origins:  # as under a merged cell, or in a column that is yet to be filled
            count = counted(len(origins), "row")
            log.warning("%s: the %s is empty (%s in all)", origins[0], role, count)
    if first and not joined and (unused := list(columns.unused_fields(roles_seen))):
        raise first.error(f"--field {unused[0]}: no row has that column")


def _why_repeated(row: Row, id_: str, others: Json) -> str:
    if _ROUNDED_ID.fullmatch(id_):
        return ". Excel has rounded the ids"
    # A column such as `task_id` is the id only for want of another, and may well repeat.
    for name in row.cells:
        if column_key(name) in ROLES["id"][1].split() and name not in others:
            return f". If rows with one {name} are trials of one task, add --field cluster={name}"
    return ""


def _number_in(origin: str) -> int:
    last = origin.rpartition(" ")[2]  # or a place in a wrapper, as in `line 1, data[7]`
    return int(last if last.isdecimal() else origin.rpartition(", line ")[2].partition(",")[0])


def _record(row: Row, position: int, values: Json, others: Json) -> Record:
    def read(role: str, reader: Callable[..., T], *arguments: Any) -> T:
        try:
            return reader(values[role], *arguments)
        except ValueError as error:
            raise row.error(f"the {role} column {error}") from None

    # A log's reader names the cluster. One among the log's own columns may be of machines.
    cluster = None if row.logged is None else label(others.pop("cluster", None)) or None
    if isinstance(nested := others.get("metadata"), dict):
        others = {**nested, **{name: v for name, v in others.items() if name != "metadata"}}
    record = Record(origin=row.origin, position=position, metadata=others, cluster=cluster)
    if isinstance(values.get("id"), (dict, list)):
        raise row.error("the id must be text or a number")
    record.id = label(values.get("id")) or None

    if _is_plain(values, others):
        record.input, record.output = [values["input"]], [values["output"]]
    else:
        _read_turns(record, row, values, read)
    if "reference" in values:
        record.references = read("reference", conversation.texts_of)
    if "context" in values:
        record.context = read("context", conversation.texts_of)
    if values.get("system"):
        record.system = read("system", conversation.text_of)
    return record


def _is_plain(values: Json, others: Json) -> bool:
    """One question and one answer that stand as they are, which is most rows and much quicker."""
    answer = values.get("output")
    return (
        isinstance(values.get("input"), str)
        and isinstance(answer, str)
        and values.keys().isdisjoint(("messages", "image", "baseline"))
        and others.keys().isdisjoint((NOT_GENERATED, *_IMAGE_COLUMNS))
        and with_typed_marks_noted(answer) == answer == current_reading().split(answer).answer
    )


def _read_turns(record: Record, row: Row, values: Json, read: Callable[..., Any]) -> None:
    others = record.metadata
    chat, is_whole = Conversation(), values.get("messages") not in (None, "")
    if is_whole:
        chat = read("messages", conversation.chat_of, row.folder)
        # In a user's own table it is also a column, which their templates may use.
        tools = others.get("tools") if row.logged is None else others.pop("tools", None)
        record.tools = tool_definitions(tools)
    elif "input" in values:
        chat = read("input", conversation.questions_of, row.folder)
    if chat.turns:
        named = "image" in values and read("image", conversation.image_steps, row.folder)
        chat.turns[0].asked[:0] = named or _images_in_columns(row, others)
    replies = chat.replies
    # Earlier answers of a chat are history for both sides; a column gives the last one.
    history = replies[: max(0, len(chat.turns) - 1)]
    if "output" in values and not others.get(NOT_GENERATED):
        answers = read("output", conversation.replies_of, row.folder)
        given = history + answers if len(answers) == 1 else answers
        replies = _continued(row, replies, given) if len(replies) == len(chat.turns) > 0 else given
    record.input, record.system = chat.inputs, chat.system
    record.output = list(map(reply_text, replies))
    answered_apart = "output" in values or others.get(NOT_GENERATED)
    record.ends_with_user = is_whole and not answered_apart and 0 < len(replies) < len(chat.turns)
    _keep_thinking(record, "output", replies)
    _keep_messages(record, chat, replies)
    if values.get("baseline") is not None:
        answers = read("baseline", conversation.replies_of, row.folder)
        rivals = history + answers if len(answers) == 1 else answers
        record.baseline = list(map(reply_text, rivals))
        _keep_thinking(record, "baseline", rivals)


def _continued(row: Row, replies: list[list[Step]], given: list[list[Step]]) -> list[list[Step]]:
    """The messages end on the assistant's side, and there is an output column too."""
    last, texts = replies[-1][-1].message, list(map(reply_text, given))
    if texts == list(map(reply_text, replies)) or texts[-1:] == [last.content] != _NO_TEXT:
        return replies
    if (last.role == "tool" or last.tool_calls) and len(given) == len(replies):
        return [*replies[:-1], replies[-1] + given[-1]]
    raise row.error(
        "ambiguous columns: the messages end with an answer, and the output column "
        "holds another. Remove one of them"
    )


def _keep_thinking(record: Record, role: str, replies: list[list[Step]]) -> None:
    if any(thoughts := list(map(thinking_in, replies))):
        record.thinking[role] = thoughts


def _keep_messages(record: Record, chat: Conversation, replies: list[list[Step]]) -> None:
    """Only if the turns' texts lose something, so that a plain chat's sample stays as it was."""
    for turn in chat.turns:
        if any(step.message.role != "user" for step in turn.asked):
            record.asked = [[step.message for step in each.asked] for each in chat.turns]
            break
    for reply, text in zip(replies, record.output, strict=True):
        speaks_only = all(step.message.role == "assistant" and not step.calls for step in reply)
        if not speaks_only or text != "\n\n".join(step.message.content for step in reply):
            record.replies = [[step.message for step in each] for each in replies]
            break


def _images_in_columns(row: Row, others: Json) -> list[Step]:
    """A column that looks like pictures may mean something else, so a fault is only a warning."""
    for name in filter(others.__contains__, _IMAGE_COLUMNS):
        cell = others[name]
        sources = cell if isinstance(cell, list) else [cell]
        if sources and all(isinstance(each, str) and _IMAGE.search(each) for each in sources):
            try:
                steps = conversation.image_steps(cell, row.folder)
            except ValueError as error:
                if not (reading := current_reading()).unshown:
                    where = row.origin if reading.images else row.origin.rpartition(",")[0]
                    log.warning("%s: the column %s %s", where, name, error)
                reading.unshown.append(row.origin)
                continue
            if any(source.startswith("data:") for source in sources):
                del others[name]  # it would be stored a second time
            return steps
    return []
