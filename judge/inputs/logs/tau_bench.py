"""The trajectories that tau-bench writes."""

from judge.inputs.logs.base import LeftOut, LogFormat, Trial, has
from judge.jsontext import Json
from judge.types import USER_SCENARIO


class TauBench(LogFormat):
    title = "tau-bench"

    @classmethod
    def recognises(cls, first: Json) -> bool:
        return has(first, "task_id", "reward", "traj")

    def row(self, record: Json) -> Json:
        if not record["traj"]:
            raise LeftOut("the episode crashed")
        task = record["info"].get("task") or {}
        metadata = {"reward": record["reward"], USER_SCENARIO: task.get("instruction")}
        if "actions" in task:
            calls = [{"name": a["name"], "arguments": a["kwargs"]} for a in task["actions"]]
            metadata |= {"expected_calls": calls, "expected_outputs": task.get("outputs", [])}
        trial = Trial(record["task_id"], record.get("trial", 0))
        return trial.row(metadata, messages=list(map(_with_failure, record["traj"])))


def _with_failure(message: Json) -> Json:
    """Its tools report a failure in their text alone."""
    failed = message["role"] == "tool" and str(message.get("content")).startswith("Error")
    return message | {"is_error": True} if failed else message
