"""A suite as cells: one for each model, benchmark and template, all checked before any call."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict, cast

from judge.backends.registry import parse_spec
from judge.benchmarks.common.prompt_format import PromptFormat
from judge.benchmarks.datasets import MissingData, downloaded, is_downloaded
from judge.benchmarks.job import flags_taken
from judge.benchmarks.registry import find_prompt_format
from judge.calls.gateway import Gateway
from judge.errors import InputError, UsageError, unknown
from judge.jsontext import Json
from judge.rubrics.loading import is_built_in_name, load_rubric
from judge.runs.arguments import ScoreArguments
from judge.runs.execute import OnProgress
from judge.runs.generation.predictions import Generation
from judge.runs.generation.recipe import QuestionSet, Recipe
from judge.runs.run import Run
from judge.runs.suites.schema import OWN_PROMPT, Entrant, Entry, Suite, load_suite
from judge.settings import Settings
from judge.types import PathLike

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Cell:
    model: Entrant
    entry: Entry
    template: str
    scoring: Json
    """The arguments of `Judge.score`."""
    asked: QuestionSet | None = None
    predictions: Path | None = None
    generation: Generation | None = None
    run: Run | None = None

    def arguments(self) -> ScoreArguments:
        return cast(ScoreArguments, self.scoring)

    @property
    def title(self) -> str:
        template = "" if self.template == OWN_PROMPT else f" ({self.template})"
        return f"{self.model.title} on {self.entry.title}{template}"


@dataclass(kw_only=True)
class Plan:
    suite: Suite
    cells: list[Cell] = field(default_factory=list)


class SuiteArguments(TypedDict, total=False):
    """Each is the flag of `judge suite` with the same name."""

    models: Sequence[str]
    base_models: Sequence[str]
    answer_tokens: int | None
    data: PathLike | None
    only: Sequence[str]
    options: Mapping[str, Any]
    limit: int | None
    retry_failed: bool
    require: Sequence[str]
    batch: bool
    out: PathLike | None
    on_progress: OnProgress | None


def plan_suite(name: PathLike, arguments: SuiteArguments) -> Plan:
    suite, folder = load_suite(name)
    data, only, limit = arguments.get("data"), arguments.get("only", ()), arguments.get("limit")
    entrants = _entrants(suite, arguments)
    titles = [entry.title for entry in suite.benchmarks]
    own: dict[str, Json] = {title: {} for title in titles}
    for key, value in arguments.get("options", {}).items():
        title, dot, option = key.rpartition(".")
        if not dot:
            raise UsageError(f"--option {key}: name the benchmark too, as in {titles[0]}.{key}")
        own.setdefault(title, {})[option] = value
    if strays := sorted({*only, *own} - set(titles)):
        raise UsageError(unknown("benchmark of this suite", strays[0], titles))
    entries = [
        entry.model_copy(
            update={"options": entry.options | own[entry.title], "limit": limit or entry.limit}
        )
        for entry in suite.benchmarks
        if not only or entry.title in only
    ]
    plan = Plan(suite=suite.model_copy(update={"models": entrants, "benchmarks": tuple(entries)}))
    places = _Places(folder, None if data is None else Path(data).expanduser())
    _check_downloads(plan.suite, places)
    required = _requirements(arguments.get("require", ()), [entry.title for entry in entries])
    for entry in entries:
        with errors_named(entry.title):
            cells = _with_or_without_examples(plan, entry, places)
        for cell in cells if entry.title in required else ():
            cell.scoring["require"] = required[entry.title]
        plan.cells += cells
    return plan


def connect_models(plan: Plan, settings: Settings, gateway: Gateway) -> None:
    for model in plan.suite.models:
        if model.model and model.base_url:
            spec = parse_spec(model.model)
            if spec != parse_spec(settings.judge or ""):
                gateway.connect(spec, model.base_url)
            elif model.base_url != settings.base_url:
                raise UsageError(f"{spec} names both the judge and a model on another server")


def _requirements(texts: Sequence[str], titles: list[str]) -> dict[str, list[str]]:
    """By benchmark. Each is written `BENCHMARK.CONDITION`, unless there is one benchmark."""
    required: dict[str, list[str]] = {}
    for text in map(str.strip, texts):
        named = [title for title in titles if text.startswith(f"{title}.")]
        if not named and len(titles) > 1:
            raise UsageError(
                f"--require {text!r}: begin it with one of the benchmarks ({', '.join(titles)}), "
                f"as in '{titles[0]}.score>=0.5'"
            )
        title = max(named, key=len, default=titles[0])
        required.setdefault(title, []).append(text.removeprefix(f"{title}."))
    return required


@contextmanager
def errors_named(title: str) -> Iterator[None]:
    """A suite has many parts, so a wrong setting or file must say whose it is."""
    try:
        yield
    except UsageError as error:
        error.args = (f"{title}: {error}",)
        raise


def _entrants(suite: Suite, arguments: SuiteArguments) -> tuple[Entrant, ...]:
    """Models on the command line replace the file's; one that the file names keeps its settings."""
    known = {model.title: model for model in suite.models}
    bases, specs = arguments.get("base_models", ()), arguments.get("models", ())
    if strays := sorted(set(bases) & set(specs)):
        raise UsageError(f"{strays[0]} is both a --model and a --base-model")
    chosen = [
        (known.get(spec) or Entrant(model=spec)).model_copy(
            update={"chat": False} if spec in bases else {}
        )
        for spec in dict.fromkeys([*bases, *specs])
    ]
    given = {"max_tokens": tokens} if (tokens := arguments.get("answer_tokens")) else {}
    entrants = tuple(model.model_copy(update=given) for model in chosen or suite.models)
    if not entrants:
        raise UsageError(
            f"the suite {suite.name} names no model. Give one or more with --model SPEC"
        )
    servers: dict[object, str | None] = {}
    for model in entrants:
        if (
            model.model
            and servers.setdefault(parse_spec(model.model), model.base_url) != model.base_url
        ):
            raise UsageError(
                f"{model.model} names a model on two servers. Tell them apart with @REVISION"
            )
    return entrants


@dataclass(frozen=True)
class _Places:
    folder: Path | None
    root: Path | None

    def own(self, path: str | None) -> Path | None:
        return None if path is None else (self.folder or Path()) / Path(path).expanduser()

    def data(self, path: str | None) -> Path | None:
        """Under `--data` if it is given. Without it, a built-in suite uses downloaded copies."""
        if path is None or self.root is None:
            return self.own(path) if self.folder else None
        return self.root / Path(path).expanduser()


def _needs_download(suite: Suite, entry: Entry, places: _Places) -> bool:
    """A built-in suite takes what `--data` lacks from `judge data get`."""
    if not entry.data_sets:
        return False
    if data := places.data(entry.data):
        return not (places.folder or data.exists())
    # Predictions that are given may bring their own questions.
    given = (key.partition(":")[0] for model in suite.models for key in model.predictions)
    return entry.title not in given


def _check_downloads(suite: Suite, places: _Places) -> None:
    wanted = [e.data_sets for e in suite.benchmarks if _needs_download(suite, e, places)]
    if not all(is_downloaded(questions) for questions, *_ in wanted):
        names = dict.fromkeys(name for names in wanted for name in names)
        raise MissingData([name for name in names if not is_downloaded(name)])


def _with_or_without_examples(plan: Plan, entry: Entry, places: _Places) -> list[Cell]:
    """A built-in suite runs on a copy of the data that lacks its examples, and says so."""
    try:
        return _cells(plan.suite, entry, places)
    except MissingData as missing:
        if places.folder or not entry.shots:
            raise
        note = f"{entry.title} was asked without its {entry.shots} examples"
        log.warning("%s: %s", note, missing)
        plan.suite = plan.suite.model_copy(update={"notes": (*plan.suite.notes, note)})
        return _cells(plan.suite, entry, places, with_examples=False)


def _cells(
    suite: Suite, entry: Entry, places: _Places, *, with_examples: bool = True
) -> list[Cell]:
    prompt_format, takes = find_prompt_format(entry.bench), flags_taken(entry.bench)
    data = places.data(entry.data)
    if _needs_download(suite, entry, places):
        # Without `data`, a judged benchmark takes its official prompts from the download too.
        data = None if "prompts" in takes else downloaded(entry.data_sets[0])
    rubric = entry.rubric if is_built_in_name(entry.rubric or "") else places.own(entry.rubric)
    if rubric:
        load_rubric(rubric)
    scoring = {
        "bench": entry.bench,
        "rubric": rubric,
        "baseline": places.data(entry.baseline),
        "prompts": entry.prompts if entry.prompts == "builtin" else places.data(entry.prompts),
        "options": entry.options,
        "group_by": entry.group_by,
    }
    # Its options are the benchmark's, so a misspelt one shows now.
    reads_all = prompt_format.has_gold_answers
    plain = prompt_format.questions is PromptFormat.questions
    if entry.perturb and (entry.baseline or prompt_format.private or not (reads_all or plain)):
        raise UsageError("its variants need a file of their own: give `judge perturb`'s as `data`")
    recipe = Recipe(
        bench=entry.bench,
        data=data,
        fields=entry.fields,
        options={
            k: v
            for k, v in entry.options.items()
            if reads_all or k in prompt_format.Options.model_fields
        },
        shots=entry.shots if with_examples else None,
        examples=places.data(entry.examples),
        samples=entry.samples,
        likelihood=entry.likelihood,
        perturb=entry.perturb,
        limit=entry.limit,
    )
    cells = []
    for template in entry.templates:
        asked: dict[bool, QuestionSet] = {}
        for model in suite.models:
            cell = Cell(model=model, entry=entry, template=template, scoring=dict(scoring))
            key = entry.title if template == OWN_PROMPT else f"{entry.title}:{template}"
            if cell_file := places.own(model.predictions.get(key)):
                if not cell_file.exists():
                    raise InputError(f"{cell_file}: No such file or directory")
                cell.predictions = cell_file
                cell.scoring |= {"fields": entry.fields, "limit": entry.limit}
            elif not model.model:
                raise UsageError(f"{model.title} has neither predictions for {key} nor a `model`")
            else:
                if model.chat not in asked:
                    worded = replace(recipe, template=suite.templates.get(template))
                    asked[model.chat] = QuestionSet(worded, chat=model.chat)
                cell.asked = asked[model.chat]
            # Generated rows carry their questions. A benchmark's own data has more, such as tests.
            if "data" in takes and (cell.predictions or (not plain and not entry.fields)):
                cell.scoring["data"] = data
            cells.append(cell)
    return cells
