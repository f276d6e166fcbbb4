"""Why a reply ended, in the words of any provider or of a proxy that passes them on."""

from judge.backends.base import Transient, billed
from judge.errors import CallFailed
from judge.types import Finish

_REASONS: dict[Finish, str] = {
    "stop": "stop eos eos_token end_turn stop_sequence complete normal "
    "tool_calls tool_call tool_use function_call",
    "length": "length model_length max_tokens max_output_tokens token_limit repetition "
    "model_context_window_exceeded",
    "filtered": "content_filter content_filtered guardrail_intervened sensitive error_toxic "
    "safety image_safety recitation blocklist prohibited_content spii language model_armor",
    "refused": "refusal",
}
_FINISH = {reason: finish for finish, reasons in _REASONS.items() for reason in reasons.split()}
_BROKEN_OFF = ("error", "abort", "server_interrupted", "insufficient_system_resource")


def finish_of(reason: object) -> Finish:
    """Raises for a reason that is not known, since the reply may be cut off.

    Many compatible servers give no reason at all for a whole reply.
    """
    # Gemini's compatible API adds its cause after a colon.
    name = str(reason or "stop").partition(":")[0].strip().lower()
    if name in _BROKEN_OFF:
        raise Transient(f"the server broke off its reply ({name})")
    if name not in _FINISH:
        raise billed(CallFailed("cut_off", f"the reply stopped early: {str(reason)[:60]}"))
    return _FINISH[name]
