"""A sample's texts as the pages show them, to a reader and to a labeller alike."""

import json
from dataclasses import replace
from pathlib import Path

from judge.images import stored_image
from judge.jsontext import Json
from judge.messages import calls_made
from judge.types import Sample


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)


def images_of(sample: Sample, run_folder: Path) -> list[tuple[str, str]]:
    """Each image's marker, with its data URL."""
    return [
        (image.marker, replace(image, data=stored_image(run_folder, image)).data_url)
        for image in sample.images
    ]


def steps_of(sample: Sample, *, thinking: bool = True) -> list[Json]:
    """The conversation's messages, numbered from 1. A tool's result goes beside its call."""
    messages = sample.conversation
    calls: dict[int, list[Json]] = {}
    answered: set[int | None] = set()
    for call in calls_made(messages):
        answered.add(call.result_step)
        calls.setdefault(call.step, []).append(
            {
                "name": call.name,
                "arguments": as_text(call.arguments),
                "result": call.result and call.result.content,
                "is_error": bool(call.result and call.result.is_error),
                "result_step": call.result_step,
            }
        )
    return [
        {
            "step": step,
            "role": message.role,
            "content": message.content,
            "thinking": message.thinking if thinking else "",
            "calls": calls.get(step, []),
        }
        for step, message in enumerate(messages, 1)
        if step not in answered
    ]
