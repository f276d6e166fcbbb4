"""A suite's results as tables: for a terminal, Markdown, LaTeX or a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator

from judge.cli.output import table
from judge.cli.status import printable
from judge.errors import counted
from judge.jsontext import Json
from judge.runs.display import number, p_text

FORMS = ("terminal", "markdown", "latex", "csv")

Table = list[list[str]]
"""The header, then the rows."""

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}


def table_files(summary: Json) -> dict[str, bytes]:
    """The tables that a suite's folder holds, by file name."""
    forms = {"table.md": "markdown", "table.tex": "latex", "table.csv": "csv"}
    return {name: f"{render(summary, form)}\n".encode() for name, form in forms.items()}


def render(summary: Json, form: str) -> str:
    if form == "csv":
        return _csv(summary)
    breakdowns = (_breakdown(summary, part) for part in ("skills", "templates"))
    # A terminal is narrow and a suite has more benchmarks than models, so there they are the rows.
    main = _main(summary) if form == "terminal" else _turned(_main(summary))
    main[0][0] = "benchmark" if form == "terminal" else "model"
    tables = [main, *filter(None, breakdowns)]
    notes = ["in brackets: the 95% interval", *_about_gains(summary), *summary["notes"]]
    if form == "terminal":
        lines = "\n".join(f"note: {note}" for note in notes)
        return "\n\n".join([*(table(rows[0], rows[1:]) for rows in tables), printable(lines)])
    if form == "markdown":
        return "\n\n".join([*map(_markdown, tables), "\n".join(f"- {_md(n)}" for n in notes)])
    return "\n\n".join([*map(_latex, tables), "\n".join(f"% {_one_line(n)}" for n in notes)])


def _about_gains(summary: Json) -> list[str]:
    if not (count := sum(map(len, summary.get("gains", {}).values()))):
        return []
    return [
        f"gain: the paired difference from {next(iter(summary['results']))}. Its p is corrected "
        f"for the table's {counted(count, 'gain')} (Holm), and its interval is not"
    ]


def _gain(gain: Json | None, rate: bool) -> str:
    if not gain:
        return "-"
    p_value = p_text(gain["p_adjusted"])
    return f"{_estimate(gain, rate, signed=True)} p{'' if '<' in p_value else '='}{p_value}"


def _main(summary: Json) -> Table:
    results: Json = summary["results"]
    gains: Json = summary.get("gains", {})
    columns: Table = [["", *results, *(f"gain of {model}" for model in gains)]]
    for column in summary["columns"]:
        found, rate = [by_name[column["name"]] for by_name in results.values()], column["rate"]
        marks = ["" if result and result["complete"] else "*" for result in found]
        several = any(result and "best" in result for result in found)
        cells = [_estimate(result, rate) + mark for result, mark in zip(found, marks, strict=True)]
        cells += [_gain(own.get(column["name"]), rate) for own in gains.values()]
        columns.append([column["name"] + (", mean" if several else ""), *cells])
        if several:
            bests = (number(result["best"], rate=rate) if result else "-" for result in found)
            columns.append([f"{column['name']}, best", *bests, *["-"] * len(gains)])
    return columns


def _turned(rows: Table) -> Table:
    return [list(column) for column in zip(*rows, strict=True)]


def _breakdown(summary: Json, part: str) -> Table:
    if not (rows := summary.get(part)):
        return []
    with_best = part == "skills" and bool(summary["templates"])
    header, lines = [part.removesuffix("s"), "datasets"], []
    for index, model in enumerate(summary["results"]):
        header += [model, *(["best template"] if with_best else []), *(["gain"] if index else [])]
    for name, row in rows.items():
        line = [name, str(len(row["datasets"]))]
        for result in row["models"].values():
            line += [
                _estimate(result["mean"], True),
                *([number(result["best"], rate=True)] if with_best else []),
            ]
            line += [_estimate(result["gain"], True, signed=True)] if "gain" in result else []
        lines.append(line)
    return [header, *lines]


def _estimate(metric: Json | None, rate: bool, *, signed: bool = False) -> str:
    if not metric:
        return "-"
    ends = " to ".join(number(end, rate=rate).removesuffix("%") for end in metric["ci95"] or ())
    sign = "+" * (signed and metric["value"] >= 0)
    return sign + number(metric["value"], rate=rate) + (ends and f" ({ends})")


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _md(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", _one_line(text))


def _markdown(rows: Table) -> str:
    lines = [list(map(_md, row)) for row in rows]
    lines.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _latex(rows: Table) -> str:
    def escaped(cell: str) -> str:
        return re.sub(
            r"[\\~^<>|\[*&%$#_{}]", lambda c: _LATEX.get(c[0], f"\\{c[0]}"), _one_line(cell)
        )

    header, *lines = (" & ".join(map(escaped, row)) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join([opening, r"\hline", header, r"\hline", *lines, r"\hline", r"\end{tabular}"])


def _csv(summary: Json) -> str:
    """One line a number, with rates as fractions."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["model", "of", "name", "statistic", "value", "low", "high", "n", "complete"])
    for *names, metric in _numbers(summary):
        # A spreadsheet would run a name that begins like a formula.
        safe = [re.sub(r"^(?=[=+@-])", "'", _one_line(name)) for name in names]
        low, high = metric.get("ci95") or ("", "")
        writer.writerow(
            [*safe, metric["value"], low, high, metric.get("n"), metric.get("complete")]
        )
    return text.getvalue().removesuffix("\n")


def _numbers(summary: Json) -> Iterator[tuple[str, str, str, str, Json]]:
    for model, results in summary["results"].items():
        for name, result in results.items():
            yield model, "benchmark", name, "mean", result or {"value": "", "complete": False}
            if result and "best" in result:
                yield model, "benchmark", name, "best", {"value": result["best"]}
    for model, gains in summary.get("gains", {}).items():
        for name, gain in gains.items():
            yield model, "benchmark", name, "gain", gain
            yield model, "benchmark", name, "p_adjusted", {"value": gain["p_adjusted"]}
    for part in ("skills", "templates"):
        for name, row in summary.get(part, {}).items():
            for model, result in row["models"].items():
                for statistic, metric in (result | {"best": {"value": result["best"]}}).items():
                    if metric:
                        yield model, part.removesuffix("s"), name, statistic, metric
