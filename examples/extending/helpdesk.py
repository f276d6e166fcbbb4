"""A log format.

`recognises` is shown a file's first record. `row` gives each record judge's own column names, with
its messages in any provider's form. Override `records` where the rows lie inside one object, as in
`self.log.items("results", "*")`. For traces, turn each span into a `Span` and call `trace_row`.
"""

from judge.inputs.logs.base import LeftOut, LogFormat, has


class Helpdesk(LogFormat):
    title = "Helpdesk"

    @classmethod
    def recognises(cls, first):
        return has(first, "ticket", "thread")

    def row(self, record):
        if len(record["thread"]) < 2:
            raise LeftOut("nobody answered")  # counted in the summary
        messages = [
            {"role": "assistant" if post["by_bot"] else "user", "content": post["body"]}
            for post in record["thread"]
        ]
        return {"id": record["ticket"], "messages": messages}
