"""The simulations that tau2-bench writes."""

from judge.inputs.logs.base import LogFormat, Records, Trial, has, picked
from judge.jsontext import Json
from judge.types import USER_SCENARIO


class Tau2(LogFormat):
    title = "tau2"

    _environment: Json
    _tasks: dict[str, Json]

    @classmethod
    def recognises(cls, first: Json) -> bool:
        return has(first, "tasks") and has(first.get("info"), "environment_info")

    def records(self) -> Records:
        ((_, self._environment),) = self.log.items("info", "environment_info")
        self._tasks = {str(task["id"]): task for _, task in self.log.items("tasks", "*")}
        return self.log.items("simulations", "*")

    def row(self, record: Json) -> Json:
        outcome = record.get("reward_info") or {}
        task = self._tasks.get(str(record["task_id"]), {})
        criteria = task.get("evaluation_criteria") or {}
        actions = criteria.get("actions")
        if actions is None and outcome.get("action_checks"):
            actions = [check["action"] for check in outcome["action_checks"]]
        metadata = picked(outcome, ["reward"]) | picked(record, ["termination_reason"])
        metadata |= picked(task, [USER_SCENARIO])
        if actions is not None:
            own = filter(_is_the_agents, actions)
            metadata["expected_calls"] = [picked(action, ["name", "arguments"]) for action in own]
        return Trial(record["task_id"], record.get("trial", 0)).row(
            metadata,
            system=self._environment.get("policy"),
            tools=list((self._environment.get("tool_defs") or {}).values()),
            messages=list(filter(_is_the_agents, record["messages"])),
        )


def _is_the_agents(record: Json) -> bool:
    """The simulated user may have tools of its own, and the agent sees nothing of their use."""
    is_users_call = record.get("role") == "user" and record.get("tool_calls")
    return record.get("requestor") != "user" and not is_users_call
