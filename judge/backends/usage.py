"""Token counts as a server reports them, and the most that a request lets it bill."""

from judge.jsontext import Json

REPLY_WITHOUT_LIMIT = 128_000

_MOST_TOKENS = 100_000_000
_LIMIT_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens")


def count_in(usage: object, *path: str) -> int:
    """The count under these keys. One that is absent or absurd is 0, which means not reported.

    A reply with nonsense for its usage is still a reply that was paid for.
    """
    for name in path:
        usage = usage.get(name) if isinstance(usage, dict) else None
    if isinstance(usage, bool) or not isinstance(usage, int | float):
        return 0
    return int(usage) if 0 < usage <= _MOST_TOKENS else 0


def reply_limit_in(fields: Json) -> int:
    """The most output tokens that a request with these fields can be billed for."""
    limit = max(count_in(fields, name) for name in _LIMIT_NAMES) or REPLY_WITHOUT_LIMIT
    return limit * max(1, count_in(fields, "n"), count_in(fields, "best_of"))
