"""From records to whole samples."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from judge.errors import counted
from judge.inputs.records import Record
from judge.messages import ChatMessage
from judge.types import NOT_GENERATED, Sample


def to_sample(
    record: Record, *, data: Record | None = None, baseline: Record | None = None
) -> Sample:
    """`data` gives what the record lacks (input, references, metadata); `baseline` the rival."""
    sources = [source for source in (record, data, baseline) if source]
    asker = next((source for source in sources if source.input), record)
    inputs = asker.input[:-1] if record.ends_with_user else asker.input
    if inputs and record.metadata.get(NOT_GENERATED):
        record = replace(record, output=[""] * len(inputs), replies=[])
    if baseline and (why := baseline.metadata.get(NOT_GENERATED)):
        baseline = replace(baseline, output=[""] * len(inputs))
        why = record.metadata.get(NOT_GENERATED) or f"{why} (baseline)"
        record = replace(record, metadata=record.metadata | {NOT_GENERATED: why})
    if not record.output:
        raise record.error(_missing("output", record, "or a last assistant message in `messages`"))
    if not inputs:
        raise record.error(_missing("input", record, "or give the questions with --data FILE"))
    if inputs == record.output == [""]:
        raise record.error("neither an input nor an output. If it is a row of totals, remove it")
    if baseline and not baseline.output:
        raise baseline.error(_missing("output", baseline, "to hold the baseline's answer"))
    if baseline and record.baseline:
        raise record.error("ambiguous baseline: there is a baseline column and a --baseline file")
    rival = baseline.output if baseline else record.baseline
    for owner, role, turns in ((record, "output", record.output), (baseline, "baseline", rival)):
        if turns and len(turns) != len(inputs):
            raise (owner or record).error(
                f"the {role} has {counted(len(turns), 'turn')} and the input has {len(inputs)}. "
                f"Give one answer a turn, and each alternative answer a row of its own"
            )
    thinking = dict(record.thinking)
    if baseline and "output" in baseline.thinking:
        thinking["baseline"] = baseline.thinking["output"]
    system = record.system or (data.system if data else None)
    return Sample(
        id=str(record.position + 1) if record.id is None else record.id,
        input=inputs,
        output=record.output,
        baseline=rival or None,
        references=record.references or (data.references if data else []),
        context=record.context or (data.context if data else []),
        system=system,
        cluster=record.cluster,
        metadata=data.metadata | record.metadata if data else record.metadata,
        messages=_messages(system, asker, record),
        tools=record.tools or (data.tools if data else []),
        thinking=thinking,
        origin=record.origin,
    )


def _messages(system: str | None, asker: Record, record: Record) -> list[ChatMessage]:
    if not (asker.asked or record.replies or record.ends_with_user):
        return []
    asked = asker.asked or [[ChatMessage("user", text)] for text in asker.input]
    said = zip_longest(record.output, record.thinking.get("output", ()), fillvalue="")
    replies = record.replies or [[ChatMessage("assistant", *texts)] for texts in said]
    messages = [m for sides in zip_longest(asked, replies) for side in sides for m in side or ()]
    if messages[0] == ChatMessage("user"):  # the assistant spoke first
        del messages[0]
    for message in reversed(messages):  # `system` holds those that came on the way too
        if system and message.role == "system":
            system = system.removesuffix(message.content).removesuffix("\n\n")
    return [ChatMessage("system", system), *messages] if system else messages


def _missing(role: str, record: Record, otherwise: str) -> str:
    others = f" (unrecognised columns: {', '.join(record.metadata)})" if record.metadata else ""
    return f"no {role} column{others}. Name one with --field {role}=COLUMN, {otherwise}"


def each_turn(sample: Sample) -> Iterator[Sample]:
    """One sample a turn, each with the conversation so far, all in one cluster."""
    for turn in range(1, len(sample.input) + 1):
        yield replace(
            sample,
            id=f"{sample.id}:{turn}",
            input=sample.input[:turn],
            output=sample.output[:turn],
            baseline=sample.baseline and sample.baseline[:turn],
            references=_references_of_turn(sample, turn),
            messages=_first_turns(sample.messages, turn),
            thinking={role: thoughts[:turn] for role, thoughts in sample.thinking.items()},
            cluster=sample.cluster or sample.id,
            metadata=sample.metadata | {"turn": turn},
        )


def _first_turns(messages: list[ChatMessage], turns: int) -> list[ChatMessage]:
    replied = False
    for index, message in enumerate(messages):
        if message.role == "user" and replied:
            turns, replied = turns - 1, False
            if not turns:
                return messages[:index]
        replied |= message.role in ("assistant", "tool")
    return messages


def last_turn(sample: Sample) -> Sample:
    """The sample with only those references that speak of its last answer."""
    turns = len(sample.input)
    return sample if turns == 1 else replace(sample, references=_references_of_turn(sample, turns))


def _references_of_turn(sample: Sample, turn: int) -> list[str]:
    """As many references as turns are one a turn; any other number are all for the last turn."""
    if len(sample.references) == len(sample.input) > 1:
        return [reference for reference in [sample.references[turn - 1]] if reference.strip()]
    return sample.references if turn == len(sample.input) else []
