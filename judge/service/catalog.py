"""From the names in a request to what the operator configured. Nothing else can be named."""

from collections.abc import Mapping, Sequence

from judge.errors import UsageError, unknown
from judge.jsontext import Json
from judge.rubrics.loading import load_rubric
from judge.rubrics.presets import Preset, preset_of
from judge.service.config import Config, offered_rubrics
from judge.service.served import ServedJudge

_OPTIONS_OF_ANY_RUBRIC = {"single": (), "pairwise": ("orders",)}
_NOT_FOR_CLIENTS = ("python", "scorer", "judge")


class Catalog:
    def __init__(self, config: Config, judges: Sequence[ServedJudge]) -> None:
        self.judges = {judge.name: judge for judge in judges}
        self.rubrics = offered_rubrics(config)
        # A model that was trained as a judge needs its own rubrics, so they are offered with it.
        presets = {preset_of(judge.settings.judge) for judge in judges} - {Preset()}
        for name in sorted(name for preset in presets for name in preset if name):
            self.rubrics.setdefault(name, (name, load_rubric(name)))
        self.benchmarks = config.benchmarks
        # A script that names the model itself finds the first judge that runs it.
        self._aliases = {
            alias: judge
            for judge in reversed(judges)
            for alias in (judge.spec.model, str(judge.spec), judge.settings.judge)
        } | self.judges

    def judge(self, name: str | None) -> ServedJudge:
        if name is None:
            return next(iter(self.judges.values()))
        if name not in self._aliases:
            raise UsageError(unknown("judge", name[:200], self.judges))
        return self._aliases[name]

    def default_rubric(self, judge: str | None, *, has_baseline: bool) -> str:
        return preset_of(self.judge(judge).settings.judge).default(has_baseline=has_baseline)

    def rubric(
        self, name: str, options: Mapping[str, object], *, for_one_row: str | None = None
    ) -> str:
        """Where the rubric is. `for_one_row` is the kind that a single rating or pair needs."""
        if name not in self.rubrics:
            raise UsageError(unknown("rubric", name[:200], self.rubrics))
        source, rubric = self.rubrics[name]
        if for_one_row not in (None, rubric.kind):
            route = "/v1/compare" if rubric.kind == "pairwise" else "/v1/rate"
            raise UsageError(f"{name} is a {rubric.kind} rubric, so it goes with {route}")
        general = _OPTIONS_OF_ANY_RUBRIC[for_one_row] if for_one_row else ("orders", "turns")
        if strays := sorted(options.keys() - rubric.options.keys() - {*general}):
            raise UsageError(unknown("option", strays[0][:200], [*rubric.options, *general]))
        return source

    def score_arguments(
        self, bench: str | None, rubric: str | None, options: Mapping[str, object]
    ) -> Json:
        """A benchmark's options may name files and models, so they are the operator's alone."""
        if bench is None and rubric is None:  # a run of checks alone
            return {"options": options}
        if bench is None:
            return {"rubric": self.rubric(rubric or "", options), "options": options}
        if bench not in self.benchmarks:
            raise UsageError(unknown("benchmark", bench[:200], self.benchmarks))
        if rubric or options:
            raise UsageError("a benchmark's rubrics and options are set by the service's operator")
        return self.benchmarks[bench].model_dump(exclude_none=True)

    def checks(self, checks: Mapping[str, Json]) -> dict[str, Json]:
        """A client's checks name no code, file or model, and only the rubrics that are offered."""
        safe = {}
        for name, keys in checks.items():
            refused = [key for key in _NOT_FOR_CLIENTS if key in keys]
            if refused or not isinstance(keys.get("json_schema", {}), dict):
                what = f"`{refused[0]}`" if refused else "a file as its `json_schema`"
                raise UsageError(f"check {name[:200]!r}: a request's check cannot have {what}")
            safe[name] = dict(keys)
            if "rubric" in keys:
                safe[name]["rubric"] = self.rubric(str(keys["rubric"]), {})
            elif "criterion" in keys:
                self.rubric("criterion", {})
        return safe

    def to_json(self) -> Json:
        return {
            "judges": [{"name": n, "spec": str(judge.spec)} for n, judge in self.judges.items()],
            "rubrics": [
                {"name": name, "kind": rubric.kind, "description": rubric.description}
                | {"requires": rubric.requires, "options": list(rubric.options)}
                for name, (_, rubric) in self.rubrics.items()
            ],
            "benchmarks": list(self.benchmarks),
        }
