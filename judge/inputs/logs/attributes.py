"""Lists that a span holds as numbered attributes, such as `llm.input_messages.0.message.role`."""

from judge.jsontext import Json


def numbered(attributes: Json, prefix: str, inner: str = "") -> list[Json]:
    """The attributes of each item under `prefix`, named without it, the number and `inner`."""
    items: dict[int, Json] = {}
    for name, value in attributes.items():
        if name.startswith(f"{prefix}."):
            number, _, rest = name[len(prefix) + 1 :].partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[rest.removeprefix(f"{inner}.")] = value
    return [items[number] for number in sorted(items)]
