"""An audit as text."""

from collections.abc import Iterator
from textwrap import shorten

from judge.cli.output import table
from judge.errors import counted, some
from judge.jsontext import Json
from judge.runs.display import interval, number, p_text, signed
from judge.stats.differences import ALPHA

_DISAGREEMENTS_SHOWN = 10
_REASON_WIDTH = 240
_ACCURACIES = {
    "accuracy": "agrees with people",
    "accuracy_without_ties": "  without ties",
    "accuracy_each_order": "  each order on its own",
    "accuracy_net_of_orders": "  net of the two orders",
    "between_people": "people agree with each other",
    "between_people_without_ties": "  without ties",
}


def describe_audit(found: Json) -> Iterator[str]:
    rate = found["rate"]
    for card in found["judges"]:
        yield _heading(card, found["metric"], rate)
        yield _checks(card["checks"], rate)
        if "best_of_n" in card:
            yield _best_of_n(card["best_of_n"])
        if card["labels"]:
            yield from _labels(card["labels"], rate)
            yield _disagreements(card["labels"]["disagreements"], rate)
    if found["judges"][1:]:
        yield _side_by_side(found)
    for shift in found["shifts"]:
        yield _shift(shift, rate)


def _best_of_n(found: Json) -> str:
    titles = {
        "accuracy": "the right answer is rated highest",
        "accuracy_ties_wrong": "  with a shared first place as wrong",
    }
    lines = [f"{title}: {_estimate(found[n], True)}" for n, title in titles.items() if found[n]]
    if found["left_out"]:
        lines.append(f"left out: {counted(found['left_out'], 'prompt')} with an unrated answer")
    if subsets := found["subsets"]:
        scores = subsets | {"their mean": found["mean_of_subsets"]}
        rows = [[name, number(value, rate=True)] for name, value in scores.items()]
        lines.append(table(["subset", "score"], rows))
    return "\n".join(lines)


def _plain(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _coefficients(found: Json, *names: str) -> str:
    parts = []
    for name in names:
        ends = found.get(f"{name}_ci95")
        within = f" ({_plain(ends[0])} to {_plain(ends[1])})" if ends else ""
        parts.append(f"{name} {_plain(found[name])}{within}")
    return ", ".join(parts)


def _estimate(metric: Json, rate: bool) -> str:
    return f"{number(metric['value'], rate=rate)} ({interval(metric['ci95'], rate=rate)})"


def _difference(found: Json, rate: bool) -> str:
    ends = interval(found["ci95"], rate=rate, sign=True)
    return f"{signed(found['difference'], rate=rate)} ({ends})"


def _heading(card: Json, metric: str, rate: bool) -> str:
    lines = [f"== {card['name']}" + (" (recorded)" if card["recorded"] else "")]
    mean = f"; {metric} {_estimate(card['mean'], rate)}" if card["mean"] else ""
    lines.append(f"{card['rows']:,} rows, {card['failed']:,} failed{mean}")
    if card["failures"]:
        causes = ", ".join(f"{cause} {count:,}" for cause, count in card["failures"].items())
        lines.append(f"failures{'' if card['recorded'] else ', probes included'}: {causes}")
    if card["order_agreement"]:
        lines.append(f"same verdict in both orders: {_estimate(card['order_agreement'], True)}")
    if (cost := card["cost_usd_per_1000_rows"]) is not None:
        lines.append(f"cost: ${cost:,.2f} for 1,000 rows")
    return "\n".join(lines)


def _checks(checks: Json, rate: bool) -> str:
    made = {name: check for name, check in checks.items() if check["biased"] is not None}
    rows = [
        [
            name,
            "FOUND" if check["biased"] else "not found",
            number(check["value"], rate=rate),
            interval(check["ci95"], rate=rate),
            number(check["fair"], rate=rate),
            # A small p on the harmless side of fair would read as an accusation.
            p_text(check["p_adjusted"]) if check["biased"] or check["p_adjusted"] >= ALPHA else "-",
            f"{check['n']:,}",
        ]
        for name, check in made.items()
    ]
    header = ["check", "bias", "value", "95% interval", "fair", "adjusted p", "n"]
    lines = [table(header, rows, left=2)] if rows else []
    lines += [f"  {name}: {check['about']}" for name, check in made.items()]
    reasons: dict[str, list[str]] = {}
    for name in (name for name in checks if name not in made):
        reasons.setdefault(checks[name]["about"], []).append(name)
    lines += [f"not measured: {', '.join(names)} ({why})" for why, names in reasons.items()]
    return "\n".join(lines)


def _labels(labels: Json, rate: bool) -> Iterator[str]:
    shares = {
        title + " " * n: labels.get(name) for n, (name, title) in enumerate(_ACCURACIES.items())
    }
    longer = labels["longer_wins"] or {}
    shares["the longer answer agrees"] = longer.get("accuracy")
    rows = [
        [title.rstrip(), _estimate(share, True), f"{share['count']:,} of {share['n']:,}"]
        for title, share in shares.items()
        if share
    ]
    lines = [
        table(["labels", "share (95% interval)", "count"], rows),
        _coefficients(labels, "kappa", "pearson", "spearman"),
        f"judge minus people: {_difference(labels['offset'], rate)}; "
        f"calibration error {number(labels['calibration']['error'], rate=rate)}",
    ]
    if "margin" in longer:
        lines.append(f'margin over "the longer answer wins": {_difference(longer["margin"], True)}')
    elif longer:
        lines.append(f"length alone has a spearman of {_plain(longer['spearman'])} with people")
    yield "\n".join(lines)

    confusion = labels["confusion"]
    said = sorted({name for row in confusion.values() for name in row}, key=_in_order)
    rows = [[name, *(f"{row.get(s, 0):,}" for s in said)] for name, row in confusion.items()]
    yield table(["people \\ judge", *said], rows)
    if len(groups := labels["groups"]) > 1:
        names = [name for name in _ACCURACIES if name in labels]
        rows = [
            [group, *(f"{of[n]['count']}/{of[n]['n']}" if n in of else "-" for n in names)]
            for group, of in groups.items()
        ]
        titles = [name.removeprefix("accuracy_").replace("_", " ") for name in names]
        yield table(["group", *titles], rows)


def _disagreements(rows: list[Json], rate: bool) -> str:
    if not rows:
        return "people and the judge disagree on no row"
    more = len(rows) > _DISAGREEMENTS_SHOWN
    lines = [
        f"people and the judge disagree on {counted(len(rows), 'row')}"
        + (f"; the widest {_DISAGREEMENTS_SHOWN} (--json has all):" if more else ":")
    ]
    several = len({row["model"] for row in rows}) > 1
    for row in rows[:_DISAGREEMENTS_SHOWN]:
        name = f"{row['id']} of {row['model']}" if several else row["id"]
        people, judge = (number(row[side], rate=rate) for side in ("people", "judge"))
        lines.append(f"  {name}: people {people}, judge {judge}")
        lines += [
            f"    {shorten(text, _REASON_WIDTH, placeholder=' ...')}" for text in row["reasons"][:2]
        ]
    return "\n".join(lines)


def _in_order(category: str) -> float:
    places = {"baseline": 0.0, "tie": 0.5, "output": 1.0}
    return places[category] if category in places else float(category)


def _side_by_side(found: Json) -> str:
    rows = []
    for card in found["judges"]:
        labels, cost = card["labels"] or {}, card["cost_usd_per_1000_rows"]
        margin = (labels.get("longer_wins") or {}).get("margin")
        biases = [name for name, check in card["checks"].items() if check["biased"]]
        rows.append(
            [
                card["name"],
                ", ".join(biases) or "-",
                number(card["mean"]["value"], rate=found["rate"]) if card["mean"] else "-",
                number(labels["accuracy"]["value"], rate=True) if labels else "-",
                _plain(labels.get("kappa")),
                signed(margin["difference"], rate=True) if margin else "-",
                "-" if cost is None else f"{cost:,.2f}",
            ]
        )
    header = [
        "judge",
        "biases found",
        found["metric"],
        "accuracy",
        "kappa",
        "over longer",
        "$/1,000",
    ]
    return table(header, rows, left=2)


def _shift(shift: Json, rate: bool) -> str:
    lines = [
        f"from {shift['from']} to {shift['to']}, on {shift['shift']['n']:,} rows",
        f"  shift: {_difference(shift['shift'], rate)}",
        f"  same verdict: {_estimate(shift['agreement'], True)}; "
        + _coefficients(shift, "kappa", "spearman"),
    ]
    if ranking := shift["ranking"]:
        swaps = some([" and ".join(pair) for pair in ranking["reversed"]], 4)
        outcome = "holds" if ranking["holds"] else f"changes, between {swaps}"
        lines.append(f"  the ranking of models {outcome} (tau {_plain(ranking['kendall_tau'])})")
        lines += [
            f"    {model}: {number(means['from'], rate=rate)} to {number(means['to'], rate=rate)}"
            for model, means in ranking["models"].items()
        ]
    return "\n".join(lines)
