"""A whole conversation as numbered steps, for a judge to read."""

import json
from collections.abc import Sequence

from judge.jsontext import valid_unicode
from judge.messages import ChatMessage, calls_made
from judge.rubrics.template import tagged


def transcript_of(messages: Sequence[ChatMessage]) -> str:
    """Nothing is shortened. Texts stand between tags, so that none passes for a step or a call."""
    calls = calls_made(messages)
    answered = {call.result_step: (number, call) for number, call in enumerate(calls, 1)}
    count = 0
    steps = []
    for step, message in enumerate(messages, 1):
        if message.role == "tool":
            about = "a tool's result"
            if step in answered:
                about = f"the result of call {answered[step][0]}, {_json(answered[step][1].name)}"
            failed = ", which failed" if message.is_error else ""
            steps.append(f"Step {step}, {about}{failed}:\n{tagged(message.content, 'result')}")
            continue
        lines = [f"Step {step}, {message.role}:"]
        if message.content or not message.tool_calls:
            lines.append(tagged(message.content, "text"))
        for call in message.tool_calls:
            count += 1
            lines.append(f"Call {count}: {_json(call.name)} with {_json(call.arguments)}")
        steps.append("\n".join(lines))
    return "\n\n".join(steps)


def _json(value: object) -> str:
    return valid_unicode(json.dumps(value, ensure_ascii=False))
