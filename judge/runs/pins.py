"""Pins the models that a scorer asks, from its setup and the user's settings."""

from dataclasses import replace

from judge.backends.registry import parse_spec
from judge.calls.caller import Caller
from judge.calls.named_judges import resolve_judge
from judge.calls.pins import Defaults, pin_model
from judge.rubrics.presets import version_for
from judge.rubrics.prompts import system_prompt_of
from judge.rubrics.schema import Rubric
from judge.rubrics.styles import is_terse
from judge.scorers.base import JUDGE, Method, ScorerSpec, Setup, rubric_role
from judge.settings import Settings
from judge.stats.voting import MOST_VOTES
from judge.types import Pin


def for_judge(spec: ScorerSpec, judge: str | None) -> ScorerSpec:
    """The scorer with the versions of its rubrics that suit its own judge, or else this one."""
    rubrics = {role: version_for(spec.judge or judge, r) for role, r in spec.setup.rubrics.items()}
    return replace(spec, setup=replace(spec.setup, rubrics=rubrics))


async def choose_method(setup: Setup, settings: Settings, caller: Caller) -> Method:
    settings = resolve_judge(settings, caller.gateway)
    # The user's sampling settings are for the judge, not for a benchmark's own models.
    plain = Settings(models=settings.models)
    limit = Defaults(max_tokens=setup.models_max_tokens)
    pins = {
        role: await pin_model(
            spec or str(settings.judge), plain if spec else settings, limit, caller
        )
        for role, spec in setup.models.items()
    }
    rubrics = list(setup.rubrics.values())
    if not rubrics:
        return Method(pins=pins)
    assert settings.judge is not None
    direct = caller.gateway.backend(parse_spec(settings.judge)).reads_options
    by_token = all(rubric.verdict.form == "token" for rubric in rubrics)
    # A pass mark that was fitted to weighted verdicts means nothing for plain ones.
    fitted = next((rubric.aligned.weighted for rubric in rubrics if rubric.aligned), None)
    wishes = (settings.weighted, fitted, setup.weighted, direct)
    weighted = by_token or next(wish for wish in wishes if wish is not None)
    systems = {
        system_prompt_of(rubric, direct=is_terse(rubric, settings.params, direct=direct))
        for rubric in rubrics
    }
    system = systems.pop() if len(systems) == 1 else None

    async def pin_for(rubric: Rubric) -> Pin:
        defaults = Defaults(
            temperature=rubric.judge.temperature,
            system_prompt=system,
            max_tokens=rubric.judge.max_tokens or (1 if by_token else None),
            params=rubric.judge.params,
            needs_logprobs=weighted and not direct,
        )
        return await pin_model(str(settings.judge), settings, defaults, caller)

    first, *others = rubrics
    pins[JUDGE] = await pin_for(first)
    for rubric in rubrics:
        if rubric.aligned and rubric.aligned.judge != pins[JUDGE].spec:
            caller.warn(
                f"the rubric {rubric.name} was aligned for {rubric.aligned.judge}, and may not "
                f"suit {pins[JUDGE].spec}. Run `judge align` with that judge"
            )
    for rubric in () if setup.one_pin else others:
        own_settings = rubric.judge.model_dump() != first.judge.model_dump()
        if own_settings and (pin := await pin_for(rubric)) != pins[JUDGE]:
            pins[rubric_role(rubric)] = pin
    method = Method(pins=pins, direct=direct, weighted=weighted)
    if settings.repeats == "auto":
        return replace(method, repeats=MOST_VOTES, auto_repeats=True)
    return replace(method, repeats=settings.repeats)
