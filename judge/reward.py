"""A judge as a reward function for TRL's trainers."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from judge.blocking import BlockingJudge
from judge.inputs.columns import ROLES
from judge.jsontext import Json

_OF_THE_TRAINER = {"completion_ids", "completions_ids", "trainer_state"}
_BESIDE_THE_ANSWER = {
    name for role in ("reference", "context") for tier in ROLES[role] for name in tier.split()
}


class Reward:
    """`Reward("openai:MODEL", rubric="quality")(prompts=..., completions=...)`: a value for each.

    A completion without a verdict gets `None`, which TRL leaves out. `settings` are those of
    `Judge`. It can be pickled, and each process opens its own connections on first use.
    """

    def __init__(
        self,
        judge: str | None = None,
        *,
        rubric: Any = None,
        checks: Any = None,
        bench: str | None = None,
        options: Mapping[str, Any] | None = None,
        fields: Mapping[str, str] | None = None,
        metric: str | None = None,
        name: str = "judge",
        **settings: Any,
    ) -> None:
        self.__name__ = name  # TRL logs each reward under its function's name
        self._settings = {"judge": judge, **settings}
        self._fields = dict(fields or {})
        self._scoring = {"rubric": rubric, "checks": checks, "bench": bench, "metric": metric}
        self._scoring |= {"options": options, "fields": self._fields}
        self._opened: tuple[int, BlockingJudge] | None = None

    def __call__(
        self, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any
    ) -> list[float | None]:
        """Each is a text or a list of messages. `columns` are the dataset's other columns."""
        per_row = {
            name: cells
            for name, cells in columns.items()
            if name not in _OF_THE_TRAINER
            and isinstance(cells, list)
            and len(cells) == len(prompts)
        }
        rows = [
            self._row(prompt, completion, {name: cells[n] for name, cells in per_row.items()})
            for n, (prompt, completion) in enumerate(zip(prompts, completions, strict=True))
        ]
        return self._judge().scores(rows, **self._scoring)

    def _row(self, prompt: Any, completion: Any, cells: Json) -> Json:
        """A dataset's own `id`, `question` or `answer` must not be taken for the rollout's."""
        with_roles = _BESIDE_THE_ANSWER | set(self._fields.values())
        row = {name: cells.pop(name) for name in with_roles & cells.keys()} | {"metadata": cells}
        if isinstance(prompt, list) and isinstance(completion, list):
            return row | {"messages": [*prompt, *completion]}
        return row | {"input": prompt, "output": completion}

    def _judge(self) -> BlockingJudge:
        # A forked worker has a copy of the object and none of its threads.
        if self._opened is None or self._opened[0] != os.getpid():
            self._opened = os.getpid(), BlockingJudge(**self._settings)
        return self._opened[1]

    def close(self) -> None:
        opened, self._opened = self._opened, None
        if opened and opened[0] == os.getpid():
            opened[1].close()

    def __getstate__(self) -> Json:
        return vars(self) | {"_opened": None}
