"""A run option, which takes the run's `Task` and gives another, as panels and cascades do.

`plan` stores in the manifest whatever the option needs, so the run replays. Its flags become flags
of `judge score` and arguments of `Judge.score`.
"""

from judge.metrics.base import Aggregator, SummaryPart
from judge.runs.options.base import Flag, RunOption


class Note(Aggregator):
    def __init__(self, text):
        self.text = text

    def summarize(self, table):
        return SummaryPart(notes=[self.text])


class Remark(RunOption):
    flags = (Flag("remark", "TEXT", "add a note to the summary"),)

    async def plan(self, manifest, planning):
        text = planning.given.get("remark")
        return manifest.with_option("remark", text) if text else manifest

    def for_run(self, task, stored):
        return task.extended(task.make_scorer, Note(stored))
