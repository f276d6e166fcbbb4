"""Requests to OpenAI (chat or Responses), Anthropic, Bedrock or Gemini, each with its reply."""

from typing import Any

from judge.inputs.logs.base import LeftOut, LogFormat, has, picked
from judge.inputs.message_forms import decoded, reply_in
from judge.inputs.message_parts import first_of
from judge.jsontext import Json

_KEPT_BY_THE_PROVIDER = ("previous_response_id", "conversation", "cachedContent")


class ApiCalls(LogFormat):
    title = "requests and responses"

    @classmethod
    def recognises(cls, first: Json) -> bool:
        request = decoded(first.get("request"))
        is_call = has(first, "response") and any(
            has(request, name) for name in ("messages", "contents", "input")
        )
        contents = first.get("contents")
        return is_call or (isinstance(contents, list) and any(has(c, "parts") for c in contents))

    def row(self, record: Json) -> Json:
        request = decoded(record.get("request", record))
        others = {name: v for name, v in record.items() if name not in ("request", "response")}
        if request is record:  # a Gemini request alone, as in a tuning file
            others = picked(record, ["id", "metadata"])
            return others | request_columns(request)
        row = request_columns(request)
        response = decoded(record["response"])
        row["messages"] += reply_messages(response)
        if has(response, "id"):
            row["response_id"] = response["id"]
        return picked(request, ["model"]) | others | row


def request_columns(request: Json) -> Json:
    """The `messages` and the `tools` of any provider's request."""
    if kept := next(iter(picked(request, _KEPT_BY_THE_PROVIDER)), None):
        raise ValueError(f"the request has `{kept}`, so the log lacks the conversation's start")
    messages = first_of(request, "messages", "contents", "input", "prompt")
    if not isinstance(messages, list):
        messages = [{"role": "user", "content": messages}]
    system = first_of(request, "system", "instructions", "systemInstruction", "system_instruction")
    if system:
        content = system["parts"] if has(system, "parts") else system
        messages = [{"role": "system", "content": content}, *messages]
    return {
        "messages": list(messages),
        "tools": first_of(request, "tools", "toolConfig", "functions"),
    }


def reply_messages(response: Any) -> list[Any]:
    if not response or (has(response, "error") and response["error"]):
        raise LeftOut("the call failed")
    if (messages := reply_in(response)) is not None:
        return messages or [{"role": "assistant", "content": ""}]
    if isinstance(response, str):
        return [{"role": "assistant", "content": response}]
    if response.get("object") == "text_completion":
        return [{"role": "assistant", "content": response["choices"][0]["text"]}]
    if response.keys() & {"choices", "candidates", "promptFeedback"}:
        raise LeftOut("the provider withheld the reply")
    raise ValueError("the response is in no provider's form")
