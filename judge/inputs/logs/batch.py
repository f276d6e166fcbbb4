"""The files of OpenAI's batch API, and Anthropic's. `custom_id` joins a reply to its request."""

import json
import logging
from contextlib import closing

from judge import jsontext
from judge.files import SpillStore
from judge.inputs.formats.json import json_rows
from judge.inputs.logs.api_calls import reply_messages, request_columns
from judge.inputs.logs.base import LeftOut, Log, LogFormat, Records, has
from judge.inputs.text import open_text
from judge.jsontext import Json

log = logging.getLogger(__name__)


class Batch(LogFormat):
    title = "a batch"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._requests = SpillStore()

    @classmethod
    def recognises(cls, first: Json) -> bool:
        is_reply = has(first.get("response"), "body") or has(first.get("result"), "type")
        failed = has(first, "response", "error") and not first["response"]
        return "custom_id" in first and (is_reply or failed or _request_in(first) is not None)

    def records(self) -> Records:
        with closing(self._requests):
            self._find_requests()
            yield from self.log.records

    def row(self, record: Json) -> Json:
        id_ = record["custom_id"]
        if (request := _request_in(record)) is not None:
            return {"id": id_} | request_columns(request)
        if "result" in record:
            body = record["result"].get("message")
        else:
            response = record["response"] or {}
            body = response.get("body") if response.get("status_code", 200) == 200 else None
        reply = reply_messages(body)
        row = {"id": id_, "metadata": {"model": body.get("model")}}
        if not len(self._requests):
            return row | {"output": reply}
        if (stored := self._requests.get(id_)) is None:
            raise LeftOut("the input file has no such request")
        asked = request_columns(json.loads(stored))
        return row | asked | {"messages": asked["messages"] + reply}

    def _find_requests(self) -> None:
        """Beside `NAME_output.jsonl`, they are in `NAME_input.jsonl`."""
        path = self.log.path
        beside = path and path.with_name("input".join(path.name.rsplit("output", 1)))
        if not beside or beside == path or not beside.is_file():
            return
        with open_text(beside) as file:
            for _, line in json_rows(file):
                if has(line, "custom_id") and (request := _request_in(line)) is not None:
                    self._requests.put(line["custom_id"], jsontext.line(request))
        if len(self._requests):
            log.warning("the requests of %s were read from %s", self.log.name, beside)


def _request_in(record: Json) -> Json | None:
    request = record.get("body", record.get("params"))
    asks = isinstance(request, dict) and request.keys() & {"messages", "input", "prompt"}
    return request if asks else None
