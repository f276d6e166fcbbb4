"""`manifest.json`: how a run was made, in enough detail to make it again."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from judge.errors import CallFailed, InputError, UsageError
from judge.files import check_format
from judge.jsontext import Json, digest
from judge.rubrics.loading import rubric_from
from judge.rubrics.verdicts import PARSER_VERSION
from judge.scorers.base import JUDGE, Escalation, Method, ScorerSpec, Setup
from judge.scorers.check import Check
from judge.scorers.registry import RUBRIC
from judge.types import Pin

RUN_FORMAT = 1
MANIFEST = "manifest.json"

_OWN_FIELDS = {
    *("format", "name", "run_id", "fingerprint", "protocol", "group_by", "list_columns"),
    *("diagnostics", "rows", "samples_sha256", "stable_sha256", "notes", "served_models"),
    *("failed_calls", "budget_reached"),
}
"""Any other field of the file belongs to the run option of that name."""


@dataclass(frozen=True, kw_only=True)
class Manifest:
    name: str
    scorers: tuple[ScorerSpec, ...]
    digests: Mapping[str, str] = field(default_factory=dict)
    """Hashes of the `data` and of the `baseline`, never of the predictions."""
    parser: int = PARSER_VERSION
    group_by: tuple[str, ...]
    list_columns: tuple[str, ...] = ()
    """Those of `group_by` that hold lists, and group by each item."""
    diagnostics: tuple[str, ...] = ()
    rows: int
    samples_sha256: str
    stable_sha256: str | None = None
    """Of generated samples without their latency and cost, which vary for the same answers."""
    notes: tuple[str, ...] = ()
    run_options: Mapping[str, Any] = field(default_factory=dict)
    """What each run option stores, by its name. It is in the run's id, not in the fingerprint."""
    served_models: dict[str, str] = field(default_factory=dict)
    failed_calls: dict[str, CallFailed] = field(default_factory=dict)
    """Calls that gave no reply, by key. A replay fails them in the same way."""
    budget_reached: bool = False
    """The calls that are neither in the bundle nor in `failed_calls` were over the budget."""

    @property
    def has_named_scorers(self) -> bool:
        """Its metrics go by its scorers' names: it has several scorers, or checks."""
        return len(self.scorers) > 1 or self.scorers[0].check is not None

    @property
    def bench(self) -> str | None:
        """What `--bench` named."""
        kind = self.scorers[0].kind
        return None if self.has_named_scorers or kind == RUBRIC else kind

    @property
    def setup(self) -> Setup:
        """That of the first scorer, whose metric is the headline."""
        return self.scorers[0].setup

    @property
    def method(self) -> Method:
        """That of the first scorer."""
        return self.scorers[0].method

    @property
    def title(self) -> str:
        """What was scored, in a few words."""
        if self.has_named_scorers:
            return ", ".join(spec.name for spec in self.scorers)
        return self.bench or f"rubric {self.setup.rubrics[JUDGE].name}"

    def pins(self) -> Iterator[Pin]:
        """Of every scorer, without the further judges of a panel or a cascade."""
        return (pin for spec in self.scorers for pin in spec.method.pins.values())

    def only_scorer(self, needed_by: str) -> ScorerSpec:
        if self.has_named_scorers:
            raise UsageError(
                f"{needed_by} takes one rubric or benchmark, not checks ({self.title})"
            )
        return self.scorers[0]

    def with_notes(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def with_parser(self, version: int) -> Self:
        scorers = (replace(s, setup=replace(s.setup, parser=version)) for s in self.scorers)
        return replace(self, parser=version, scorers=tuple(scorers))

    def with_option(self, name: str, stored: Any) -> Self:
        return replace(self, run_options={**self.run_options, name: stored})

    @property
    def protocol(self) -> Json:
        """The parts of the fingerprint. Empty ones are left out, so new parts change no old one."""
        if not self.has_named_scorers:
            spec = self.scorers[0]
            parts = {"bench": self.bench, **method_json(spec.method), "parser": self.parser}
            parts |= _setup_json(spec.setup)
        else:
            scorers = {
                spec.name: _not_empty(
                    {"scorer": spec.kind, **method_json(spec.method), **_setup_json(spec.setup)}
                    | {"check": spec.check and spec.check.to_json()}
                )
                for spec in self.scorers
            }
            parts = {"scorers": scorers, "parser": self.parser}
        return _not_empty(parts | {"digests": dict(self.digests)})

    @property
    def compared_protocol(self) -> Json:
        """Parser 2 only mends misreadings of parser 1, and most runs have none. So the two share
        a fingerprint, and a comparison reads the older run again (`reading_differences`)."""
        return self.protocol | {"parser": 1 if self.parser == 2 else self.parser}

    @property
    def fingerprint(self) -> str:
        """Equal for runs that can be compared."""
        protocol = self.compared_protocol
        for scorer in protocol["scorers"].values() if "scorers" in protocol else [protocol]:
            # Renaming a rubric's file changes nothing that the judge sees.
            for rubric in scorer.get("rubrics", {}).values():
                rubric.pop("name", None)
                rubric.pop("description", None)
        return digest(protocol)

    @property
    def run_id(self) -> str:
        """Equal for the same protocol and run options on the same rows."""
        rows, options = [self.stable_sha256 or self.samples_sha256], dict(self.run_options)
        if rule := options.get("until"):
            # A run that stops early needs its id before it knows which rows it will keep, or what
            # a cheap judge makes of its `questions`. Its rule holds the hash of the rows offered.
            rows, options["until"] = [], {k: v for k, v in rule.items() if k != "questions"}
        # The scorers' order is outside the fingerprint, but decides the headline.
        order = [[spec.name for spec in self.scorers]] if len(self.scorers) > 1 else []
        return digest([self.fingerprint, *rows, *options.values(), *order])

    def to_json(self) -> Json:
        return {
            "format": RUN_FORMAT,
            "name": self.name,
            "run_id": self.run_id,
            "fingerprint": self.fingerprint,
            "protocol": self.protocol,
            "group_by": self.group_by,
            **({"list_columns": self.list_columns} if self.list_columns else {}),
            **({"diagnostics": self.diagnostics} if self.diagnostics else {}),
            "rows": self.rows,
            "samples_sha256": self.samples_sha256,
            **({"stable_sha256": self.stable_sha256} if self.stable_sha256 else {}),
            "notes": self.notes,
            **self.run_options,
            "served_models": dict(sorted(self.served_models.items())),
            "failed_calls": {
                key: {"cause": failure.cause, "message": failure.message}
                for key, failure in sorted(self.failed_calls.items())
            },
            **({"budget_reached": True} if self.budget_reached else {}),
        }

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        stored = read_json(path)
        check_format(stored.get("format"), RUN_FORMAT, path)
        try:
            return cls._from_json(stored, str(path))
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: damaged ({type(error).__name__}: {error})") from None

    @classmethod
    def _from_json(cls, stored: Json, origin: str) -> Self:
        check_types(stored, name=str, rows=int, notes=list, served_models=dict)
        protocol = stored["protocol"]
        check_types(protocol, parser=int)
        digests = protocol.get("digests", {})
        scorers = protocol.get("scorers") or {"": protocol | {"scorer": protocol.get("bench")}}
        return cls(
            name=stored["name"],
            scorers=tuple(
                ScorerSpec(
                    kind=parts["scorer"] or RUBRIC,
                    name=name,
                    setup=replace(_setup_from(parts, origin), digests=digests),
                    method=method_from(parts),
                    check=Check(**parts["check"]) if "check" in parts else None,
                )
                for name, parts in scorers.items()
            ),
            digests=digests,
            group_by=tuple(stored["group_by"]),
            list_columns=tuple(stored.get("list_columns", ())),
            diagnostics=tuple(stored.get("diagnostics", ())),
            rows=stored["rows"],
            samples_sha256=stored["samples_sha256"],
            stable_sha256=stored.get("stable_sha256"),
            notes=tuple(stored["notes"]),
            run_options={name: part for name, part in stored.items() if name not in _OWN_FIELDS},
            served_models=stored["served_models"],
            failed_calls={key: CallFailed(**why) for key, why in stored["failed_calls"].items()},
            budget_reached=stored.get("budget_reached", False),
        ).with_parser(protocol["parser"])


class Outline(NamedTuple):
    """What a list of runs needs of a manifest. Reading it whole would compile every rubric."""

    title: str
    has_named_scorers: bool

    @classmethod
    def read(cls, folder: Path) -> "Outline":
        path = folder / MANIFEST
        stored = read_json(path)
        check_format(stored.get("format"), RUN_FORMAT, path)
        try:
            protocol = stored["protocol"]
            if "scorers" in protocol:
                return cls(", ".join(protocol["scorers"]), True)
            title = protocol.get("bench") or f"rubric {protocol['rubrics'][JUDGE]['name']}"
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: damaged ({type(error).__name__}: {error})") from None
        return cls(str(title), False)


def _not_empty(parts: Json) -> Json:
    return {name: part for name, part in parts.items() if part}


def _setup_json(setup: Setup) -> Json:
    rubrics = {role: rubric.to_json() for role, rubric in setup.rubrics.items()}
    return {"rubrics": rubrics, "options": setup.options, "constants": setup.constants}


def _setup_from(parts: Json, origin: str) -> Setup:
    return Setup(
        options=parts.get("options", {}),
        rubrics={role: rubric_from(r, origin) for role, r in parts.get("rubrics", {}).items()},
        constants=parts.get("constants", {}),
    )


def method_json(method: Method) -> Json:
    def member(other: Method) -> Json:
        """What tells a further judge from the first."""
        own = {role: pin.to_json() for role, pin in other.pins.items() if _is_judges(role)}
        parts = {"judge": own.pop(JUDGE), "direct": other.direct, "weighted": other.weighted}
        return parts | _not_empty({"models": own})

    pins, cascade = {role: pin.to_json() for role, pin in method.pins.items()}, method.cascade
    return {
        "judge": pins.pop(JUDGE, None),
        "models": pins,
        "direct": method.direct,
        "weighted": method.weighted,
        "repeats": method.repeats,
        **_not_empty({"auto_repeats": method.auto_repeats}),
        "panel": [member(other) for other in method.panel],
        "cascade": cascade
        and member(cascade.cheap)
        | {"threshold": cascade.threshold}
        | _not_empty({"spot_check": cascade.spot_check}),
    }


def _is_judges(role: str) -> bool:
    return role.partition(":")[0] == JUDGE


def method_from(scorer: Json) -> Method:
    check_types(scorer, repeats=int, weighted=bool | None)
    if judge := scorer.get("judge"):
        check_types(judge, identity=dict, params=dict, temperature=float | int | None)

    def alone(parts: Json) -> Method:
        pins = {JUDGE: parts.get("judge"), **scorer.get("models", {}), **parts.get("models", {})}
        return Method(
            pins={role: Pin(**pin) for role, pin in pins.items() if pin},
            direct=parts.get("direct", False),
            weighted=parts.get("weighted", False),
            repeats=scorer["repeats"],
            auto_repeats=scorer.get("auto_repeats", False),
        )

    cheap = scorer.get("cascade")
    return replace(
        alone(scorer),
        panel=tuple(map(alone, scorer.get("panel", ()))),
        cascade=cheap
        and Escalation(alone(cheap), cheap["threshold"], cheap.get("spot_check", 0.0)),
    )


def check_types(stored: Mapping[str, Any], **kinds: Any) -> None:
    """Someone may have edited the file. An absent field counts as `None`."""
    for name, kind in kinds.items():
        if not isinstance(stored.get(name), kind):
            raise TypeError(f"{name} is missing, or of the wrong type")


def read_json(path: Path) -> Json:
    """One of a run folder's JSON files."""
    try:
        stored = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        why = f"it has no {path.name}" if path.parent.exists() else "there is no such folder"
        if path.parent.is_file():
            why = "it is a file. Name the folder that `judge score` wrote, unpacked if it is zipped"
        raise InputError(f"{path.parent} is not a finished run: {why}") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(stored, dict):
        raise InputError(f"{path}: expected a JSON object")
    return stored
