"""Print a run's rows with the judge's reasoning. By default: its summary and worst 3."""

import heapq
import json
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import replace

from judge.cache.bundle import read_bundle
from judge.cli import flags, suite_folder
from judge.cli.output import print_json
from judge.cli.run_text import describe_history, describe_run
from judge.cli.status import Exit, printable
from judge.errors import UsageError, unknown
from judge.jsontext import Json
from judge.runs.display import describe_detail, number
from judge.runs.run import CALLS, Run
from judge.runs.suites.folder import is_suite
from judge.scorers.check import PASSED
from judge.types import Judgment, Result, Sample

Row = tuple[Sample, Result]

_WORST_BY_DEFAULT = 3
_EXCERPT = 1200


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run's or a suite's folder")
    add = parser.add_mutually_exclusive_group().add_argument
    add("id", metavar="ID", nargs="?", help="one row, uncut")
    add("--worst", metavar="N", type=flags.positive, help="the N rows that scored worst")
    add("--failed", action="store_true", help="the rows that have no score")
    add("--disagreements", action="store_true", help="the rows on which people judge otherwise")
    parser.add_argument("--labels", metavar="FILE", help="people's labels (default: the run's own)")
    parser.add_argument(
        "--metric", metavar="NAME", help="the check or metric that --worst or the labels are about"
    )
    parser.add_argument("--prompt", action="store_true", help="also print what the judge was sent")
    flags.add_json_flag(parser)


def run(arguments: Namespace) -> Exit:
    if is_suite(arguments.folder):
        return suite_folder.show(arguments, _show)
    return _show(Run(arguments.folder), arguments)


def _show(stored: Run, arguments: Namespace) -> Exit:
    filtered = arguments.id or arguments.worst or arguments.failed
    if filtered and arguments.labels:
        raise UsageError("--labels goes with --disagreements")
    if by_labels := arguments.disagreements or arguments.labels:
        rows = _disagreeing(stored, arguments)
    else:
        rows = _choose(stored, arguments)
    requests: Json = {}
    if arguments.prompt:
        keys = {judgment.key for _, result in rows for judgment in result.judgments}
        requests = {e.key: e.request for e in read_bundle(stored.folder / CALLS) if e.key in keys}
    if arguments.json:
        print_json([_as_json(row, requests) for row in rows])
        return Exit.DONE
    if not (filtered or by_labels):
        print(describe_run(stored), describe_history(stored), sep="\n", end="\n\n")
    for row in rows:
        print(_describe(row, stored, requests, cut=arguments.id is None), end="\n\n")
    if not rows and by_labels:
        print("people and the judge disagree on no row")
    elif not rows:
        print("no row failed" if arguments.failed else "no row was scored")
    return Exit.DONE


def _disagreeing(stored: Run, arguments: Namespace) -> list[Row]:
    """Each with people's votes among its details."""
    from judge.runs.disagreements import disagreements  # it loads every scorer

    votes = disagreements(stored, arguments.labels, arguments.metric)
    several = stored.manifest.has_named_scorers and not arguments.metric

    def said(id_: str) -> Json:
        return {f"people on {name}" if several else "people": v for name, v in votes[id_].items()}

    return [
        (sample, replace(result, detail=result.detail | said(sample.id)))
        for sample, result in zip(stored.samples(), stored.results(), strict=False)
        if sample.id in votes
    ]


def _choose(stored: Run, arguments: Namespace) -> list[Row]:
    rows: Iterable[Row] = zip(stored.samples(), stored.results(), strict=False)
    if arguments.failed:
        return [row for row in rows if row[1].failure]
    if arguments.id is not None:
        if chosen := [row for row in rows if arguments.id in (row[0].id, row[0].cluster)]:
            return chosen
        raise UsageError(f"{stored.folder} has no row with the id {arguments.id!r}")

    if (metric := arguments.metric) and metric not in stored.metrics:
        raise UsageError(unknown("metric", metric, stored.metrics))
    # A check with an upper limit is worst where it fails, and not where its value is low.
    first = [f"{metric}/{PASSED}", metric] if metric else stored.metrics

    def headline(row: Row) -> list[float]:
        scores, reversed_ = row[1].scores, stored.summary.get("lower_is_better", ())
        names = [name for name in first if name in scores] or list(scores)
        chosen = names if metric else names[:1]
        return [-scores[name] if name in reversed_ else scores[name] for name in chosen]

    scored = (row for row in rows if (metric in row[1].scores if metric else not row[1].failure))
    return heapq.nsmallest(arguments.worst or _WORST_BY_DEFAULT, scored, key=headline)


def _as_json(row: Row, requests: Json) -> Json:
    sample, result = row
    sent = [requests[j.key] for j in result.judgments if j.key in requests]
    return sample.to_json() | result.to_json() | ({"requests": sent} if sent else {})


def _describe(row: Row, stored: Run, requests: Json, *, cut: bool) -> str:
    sample, result = row
    outcome = ", ".join(
        f"{name} {number(result.scores[name], rate=name in stored.summary['rates'])}"
        for name in sorted(result.scores, key=lambda name: name != PASSED)
    )
    if result.failure:
        others = f"; {outcome}" if outcome else ""
        outcome = f"failed ({result.failure.cause}): {result.failure.message}{others}"
    is_agent = not sample.baseline and any(message.tool_calls for message in sample.messages)
    texts = _steps(sample) if is_agent else _turns(sample)
    texts += [("reference", reference) for reference in sample.references]
    texts += [(f"context {n}", passage) for n, passage in enumerate(sample.context, 1)]
    sections = [_section(title, _excerpt(text) if cut else text) for title, text in texts]
    sections += [_section(name, _detail(value)) for name, value in result.detail.items()]
    for judgment in result.judgments:
        request = requests.get(judgment.key, {})
        sent = request.get("messages") or [{"role": "prompt", "content": request.get("prompt")}]
        sections += [_section(f"sent ({m['role']})", m["content"]) for m in sent if m["content"]]
        if judgment.reasoning:
            sections.append(_section(_judgment_title(judgment), judgment.reasoning))
    return printable("\n".join([f"== {sample.id}: {outcome}", *sections]))


def _turns(sample: Sample) -> list[tuple[str, str]]:
    texts = []
    for turn in range(max(len(sample.input), len(sample.output))):
        suffix = f" (turn {turn + 1})" if len(sample.input) > 1 else ""
        sides = {"input": sample.input, "output": sample.output, "baseline": sample.baseline or []}
        for name, side in sides.items():
            if turn < len(side):
                texts.append((name + suffix, side[turn]))
                thinking = "".join(sample.thinking.get(name, [])[turn : turn + 1])
                if thinking and not side[turn]:  # it is why there is no answer
                    texts.append((f"thinking that no {name} follows{suffix}", thinking))
    return texts


def _steps(sample: Sample) -> list[tuple[str, str]]:
    """With the numbers by which checks and judges name the step at fault."""
    texts = []
    for step, message in enumerate(sample.conversation, 1):
        calls = (
            f"{c.name}({json.dumps(c.arguments, ensure_ascii=False)})" for c in message.tool_calls
        )
        title = f"step {step} ({message.role}{', failed' if message.is_error else ''})"
        texts.append((title, "\n".join(filter(None, [message.content, *calls]))))
    return texts


def _detail(value: object) -> str:
    """A check's detail is a dict of reasons and lists, which reads best as lines."""
    if not isinstance(value, dict):
        return str(value)
    if isinstance(failure := value.get("failure"), dict):
        return f"no verdict ({failure['cause']}): {failure['message']}"
    return "\n".join(describe_detail(value))


def _judgment_title(judgment: Judgment) -> str:
    facts = [
        judgment.scorer,
        judgment.judge,
        judgment.about,
        judgment.order and judgment.order.replace("_", " "),
        judgment.repeat and f"repeat {judgment.repeat + 1}",
        f"verdict {judgment.verdict}" if judgment.verdict else "no verdict",
    ]
    return f"judge ({', '.join(str(fact) for fact in facts if fact)})"


def _excerpt(text: str) -> str:
    rest = len(text) - _EXCERPT
    return text if rest <= 0 else f"{text[:_EXCERPT]} [{rest:,} more characters: show it by id]"


def _section(title: str, text: str) -> str:
    return f"{title}:\n{textwrap.indent(text, '    ') if text.strip() else '    (empty)'}"
