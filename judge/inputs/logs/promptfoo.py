"""The JSON that `promptfoo eval --output` writes."""

from judge.inputs.logs.base import LeftOut, LogFormat, Records, has, picked
from judge.inputs.message_forms import decoded, is_chat
from judge.jsontext import Json


class Promptfoo(LogFormat):
    title = "promptfoo"

    @classmethod
    def recognises(cls, first: Json) -> bool:
        return has(first.get("results"), "version", "results")

    def records(self) -> Records:
        return self.log.items("results", "results", "*")

    def row(self, record: Json) -> Json:
        if (output := (record.get("response") or {}).get("output")) is None:
            raise LeftOut("the call failed")
        prompt, provider = record["prompt"]["raw"], record.get("provider") or {}
        variables = record.get("vars") or (record.get("testCase") or {}).get("vars") or {}
        row = {
            "input": decoded(prompt) if is_chat(decoded(prompt)) else prompt,
            "output": output,
            "context": variables.get("context"),
            "metadata": {
                **variables,
                **(record.get("namedScores") or {}),
                **picked(record, ["success", "score", "testIdx", "promptIdx"]),
                "provider": provider.get("label") or provider.get("id"),
            },
        }
        if "testIdx" not in record:
            return row
        # Each test is run with every prompt and provider, in no fixed order.
        test = record["testIdx"]
        return row | {"id": f"{test}:{record.get('promptIdx', 0)}", "cluster": test}
