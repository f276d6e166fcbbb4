"""The styles in which a rubric is asked (reasoned, terse, constrained), and their verdicts."""

from collections.abc import Mapping

from judge.errors import UsageError
from judge.rubrics.schema import Rubric, Verdict

CONSTRAIN = "constrain"
EXPLAIN = "explain"

AS_JSON = (
    '\n\nWrite your reply as a JSON object instead: your reasons under "reasons", and the verdict '
    'alone under "verdict".'
)

# Bounded, so that a small model that rambles still reaches its verdict within the token limit.
_LONGEST_REASONS = 1500


def is_terse(rubric: Rubric, params: Mapping[str, object], *, direct: bool) -> bool:
    """The judge writes nothing, so the rubric's `direct` wording applies."""
    return direct and not params.get(EXPLAIN, rubric.direct.explain)


def terse_verdict(rubric: Rubric) -> Verdict:
    labels = rubric.direct.labels
    return Verdict(form="token", choices=labels) if labels else rubric.verdict


def constrained_verdict(rubric: Rubric) -> Verdict:
    """The same verdicts under a JSON Schema, which is the one constraint that all servers take."""
    verdict = rubric.verdict
    if verdict.json_schema:
        return verdict
    if verdict.form == "token" or rubric.send_as != "chat" or not verdict.options:
        raise UsageError(
            f"rubric {rubric.name}: `{CONSTRAIN}` needs a chat rubric whose judge writes one of a "
            f"list of verdicts"
        )
    names = list(verdict.options)
    allowed = (
        {"type": "string", "enum": names}
        if verdict.choices
        else {"type": "integer", "enum": [int(name) for name in names]}
    )
    # A server writes the fields in this order, which is also the alphabet's: reasons come first.
    fields = {"reasons": {"type": "string", "maxLength": _LONGEST_REASONS}, "verdict": allowed}
    schema = {"properties": fields, "required": list(fields), "additionalProperties": False}
    return Verdict(
        form="json",
        field="verdict",
        scale=verdict.scale,
        choices=verdict.choices,
        json_schema={"type": "object", **schema},
    )
