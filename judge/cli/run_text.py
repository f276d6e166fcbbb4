"""A run as text."""

from collections.abc import Mapping
from itertools import islice
from math import isfinite

from judge.cli.diagnostics import describe_diagnostics, describe_worst_group
from judge.cli.output import table
from judge.cli.status import printable
from judge.errors import counted, some
from judge.runs.display import interval, metric_cells
from judge.runs.missing import extremes_of
from judge.runs.run import Run
from judge.scorers.base import JUDGE
from judge.types import Metric, Usage

_LONGEST_LABEL = 48
_MOST_WITH_INTERVALS = 3


def describe_run(run: Run) -> str:
    tables = [_metrics_table(run), *_group_tables(run), *describe_diagnostics(run)]
    parts = [_heading(run), *tables, _footing(run)]
    return "\n\n".join(filter(None, parts))


def describe_history(run: Run) -> str:
    facts = [run.started or "at an unknown time"]
    if git := run.git:
        facts.append(f"commit {git['commit'][:12]}" + (" with changes" if git["dirty"] else ""))
    facts += [f"{key}={value}" for key, value in run.tags.items()]
    return printable(f"made {', '.join(facts)}")


def describe_usage(usage: Usage) -> str:
    cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:,.4f}"
    return (
        f"calls: {usage.calls_made:,} made, {usage.calls_cached:,} cached; "
        f"tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out; {cost}"
        + describe_prompt_cache(usage.cached_tokens, usage.prompt_cache_saved_usd, "; ")
    )


def describe_prompt_cache(tokens: int, saved_usd: float, lead: str = "") -> str:
    """Empty if the provider's cache made no difference."""
    if not (tokens or saved_usd):
        return ""
    change = f", ${abs(saved_usd):,.4f} {'saved' if saved_usd > 0 else 'lost'}" if saved_usd else ""
    return f"{lead}provider's prompt cache: {tokens:,} tokens read{change}"


def _heading(run: Run) -> str:
    manifest = run.manifest
    lines = [f"{manifest.name}: {manifest.title}, fingerprint {run.fingerprint[:12]}"]
    judges: dict[str, list[str]] = {}
    for spec in manifest.scorers:
        if pin := spec.method.pins.get(JUDGE):
            temperature = "unset" if pin.temperature is None else f"{pin.temperature:g}"
            settings = [pin.spec, f"temperature {temperature}"]
            if spec.method.weighted:
                settings.append("weighted")
            if spec.method.repeats > 1:
                most = "up to " if spec.method.auto_repeats else ""
                settings.append(f"{most}{spec.method.repeats} repeats")
            judges.setdefault(", ".join(settings), []).append(spec.name)
    for judge, names in judges.items():
        lines.append(
            f"judge of {', '.join(names)}: {judge}" if len(judges) > 1 else f"judge: {judge}"
        )
    return printable("\n".join(lines))


def _metrics_table(run: Run) -> str:
    rows = [
        [name, *metric_cells(metric, rate=name in run.summary["rates"])]
        for name, metric in run.metrics.items()
    ]
    return table(["metric", "value", "95% interval", "n"], rows) if rows else "no row was scored"


def _group_tables(run: Run) -> list[str]:
    """Groups show the headline metric; `--json` has them all."""
    tables = []
    for column, groups in run.groups.items():
        grouped = (name for name in run.metrics if any(name in g for g in groups.values()))
        if names := run.summary.get("headlines") or list(islice(grouped, 1)):
            # Many checks would not fit a line, so only the first keeps its interval.
            whole = 1 if len(names) > _MOST_WITH_INTERVALS else len(names)
            header = [cell for name in names[:whole] for cell in (name, "95% interval", "n")]
            rows = [
                [
                    label[:_LONGEST_LABEL],
                    *_side_by_side(metrics, names, run.summary["rates"], whole),
                ]
                for label, metrics in groups.items()
                if metrics.keys() & names
            ]
            worst = describe_worst_group(run, column)
            header += names[whole:]
            tables.append(f"{table([column, *header], rows)}\n{worst}".rstrip())
    return tables


def _side_by_side(
    metrics: Mapping[str, Metric], names: list[str], rates: list[str], whole: int
) -> list[str]:
    cells = []
    for place, name in enumerate(names):
        metric = metrics.get(name)
        own = metric_cells(metric, rate=name in rates) if metric else ["-", "-", "0"]
        cells += own if place < whole else own[:1]
    return cells


def _footing(run: Run) -> str:
    summary = run.summary
    lines = [", ".join(f"{name} {count:,}" for name, count in summary["counts"].items())]
    lines.append(f"{counted(run.rows, 'row')}: {run.scored:,} scored, {run.failed:,} failed")
    for cause, failed in summary["failures"].items():
        more = ", ..." if failed["count"] > 8 else ""
        lines.append(f"  {cause}: {failed['count']:,} ({some(failed['ids'][:8])}{more})")
    for name in summary.get("headlines") or list(islice(run.metrics, 1)):
        if (found := extremes_of(run, name)) and isfinite(found.highest.value - found.lowest.value):
            ends = interval(
                (found.lowest.value, found.highest.value), rate=name in summary["rates"]
            )
            lines.append(f"  with the failed rows, {name} could be anything from {ends}")
    if "cut_off" in summary["failures"]:
        lines.append("a reply that is cut off needs a higher --max-tokens, or less thinking")
    lines += [f"note: {note}" for note in summary["notes"]]
    if summary.get("official"):
        lines.append("official protocol")
    elif summary.get("differences"):
        lines.append("not the official protocol, so not comparable with published numbers:")
        lines += [f"  {difference}" for difference in summary["differences"]]
    return printable("\n".join(filter(None, lines)))
