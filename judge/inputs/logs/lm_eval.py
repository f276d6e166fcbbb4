"""The samples that lm-evaluation-harness writes with `--log_samples`."""

from judge.inputs.logs.base import LogFormat, has, picked
from judge.inputs.message_forms import decoded, is_chat
from judge.jsontext import Json


class LmEval(LogFormat):
    title = "lm-eval"

    @classmethod
    def recognises(cls, first: Json) -> bool:
        return has(first, "doc", "filtered_resps")

    def row(self, record: Json) -> Json:
        answers, arguments = record["filtered_resps"], record["arguments"]
        if len(answers) != 1 or not isinstance(answers[0], str):
            raise ValueError(
                "the task compares likelihoods or keeps several samples, so it has no one answer"
            )
        # Older versions wrote the arguments as lists.
        prompt = (
            arguments["gen_args_0"]["arg_0"] if isinstance(arguments, dict) else arguments[0][0]
        )
        prompt = prompt[0] if isinstance(prompt, list) and len(prompt) == 1 else prompt
        # A task with several filters has a line for each.
        filter_ = record.get("filter", "none")
        id_ = record["doc_id"] if filter_ == "none" else f"{record['doc_id']}:{filter_}"
        scores = record.get("metrics") or [n for n, v in record.items() if isinstance(v, float)]
        return {
            "id": id_,
            **({} if filter_ == "none" else {"cluster": record["doc_id"]}),
            "input": decoded(prompt) if is_chat(decoded(prompt)) else prompt,
            "output": answers[0],
            "reference": record.get("target"),
            "metadata": picked(record, ["doc", "filter", *scores]),
        }
