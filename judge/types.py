"""The nouns of the domain. Sample -> Request -> Reply -> Judgment -> Result -> Metric."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, Self

from judge.jsontext import Json, canonical, rounded, whole_floats_as_ints
from judge.messages import ChatMessage, Image, plain_conversation, with_images

Kind = Literal[
    "chat", "completion", "likelihood", "embedding", "classification", "execution", "identity"
]
Finish = Literal["stop", "length", "filtered", "refused"]
Order = Literal["output_first", "baseline_first"]
PathLike = str | os.PathLike[str]

NOT_GENERATED = "generation_error"
"""The column that says why a row has no answer. Every scorer fails such a row."""
USER_SCENARIO = "user_scenario"
"""The column that holds what a simulated user was told to do."""

_SCALARS = (int, float, str)


def _present(**fields: Any) -> Json:
    """Leave out what is unset, so that a field added later changes no stored bytes."""
    return {
        name: value
        for name, value in fields.items()
        if value is not None and (value or isinstance(value, _SCALARS))
    }


@dataclass(slots=True, kw_only=True)
class Sample:
    """One row to score. `input`, `output` and `baseline` hold one text a turn."""

    id: str
    input: list[str]
    output: list[str]
    baseline: list[str] | None = None
    references: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    system: str | None = None
    """The system message that the evaluated model saw."""
    cluster: str | None = None
    """Rows that share it (one question's turns) count as one observation in intervals."""
    metadata: Json = field(default_factory=dict)
    messages: list[ChatMessage] = field(default_factory=list)
    """Set only if the turns' texts do not tell all of the conversation. Read `conversation`."""
    tools: list[Json] = field(default_factory=list)
    """The tools that the model was offered, each with `name`, `description` and `parameters`."""
    thinking: dict[str, list[str]] = field(default_factory=dict)
    """What was left out of the `output` and of the `baseline`, one text a turn."""
    images: list[Image] = field(default_factory=list)
    """Each stands where its marker does in the texts."""
    computed: Json = field(default_factory=dict)
    """What the user's functions returned for the row, by check, so that a replay needs no code."""
    origin: str = field(default="", compare=False)
    """File and line, for messages. It is not stored."""

    @property
    def conversation(self) -> list[ChatMessage]:
        """Every message, from the system's to the last one."""
        thinking = self.thinking.get("output", ())
        return self.messages or plain_conversation(self.system, self.input, self.output, thinking)

    @property
    def why_unanswered(self) -> str | None:
        """Set if the app under test or `judge generate` gave the row no answer."""
        why = self.metadata.get(NOT_GENERATED)
        return str(why) if why else None

    @property
    def answer(self) -> str:
        """What the assistant last said: the last `output` without its tool calls and results."""
        in_last_reply = False
        for message in reversed(self.messages):
            if message.role == "assistant" and message.content:
                return message.content
            if message.role == "user" and in_last_reply:
                return ""
            in_last_reply |= message.role in ("assistant", "tool")
        return "" if self.messages else self.output[-1]

    def to_json(self) -> Json:
        return {"id": self.id, "input": self.input, "output": self.output} | _present(
            baseline=self.baseline,
            references=self.references,
            context=self.context,
            system=self.system,
            cluster=self.cluster,
            metadata=self.metadata,
            computed=self.computed,
            messages=self.messages and [message.to_json() for message in self.messages],
            tools=self.tools,
            thinking=self.thinking,
            images=self.images and [image.to_json() for image in self.images],
        )

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        sample = cls(**stored)
        if "messages" in stored:
            sample.messages = [ChatMessage.from_json(each) for each in stored["messages"]]
        if "images" in stored:
            sample.images = list(map(Image.from_json, stored["images"]))
        return sample


@dataclass(frozen=True, slots=True, kw_only=True)
class Pin:
    """A model with every setting that shapes its replies. `None` means not sent."""

    provider: str
    model: str
    revision: str | None = None
    identity: Json = field(default_factory=dict)
    """What else tells one local model from another: precision and chat template."""
    temperature: float | None = None
    system_prompt: str | None = None
    max_tokens: int | None = None
    params: Json = field(default_factory=dict)
    earlier_defaults: Json = field(default_factory=dict)
    """The settings that the model had before it was known to think. Their replies still count."""
    default_limit: bool = field(default=False, compare=False)
    """The user gave no token limit, so it may be fitted to the model. It is not stored."""

    def to_json(self) -> Json:
        stored = asdict(self)
        del stored["default_limit"], stored["earlier_defaults"]
        return stored | _present(earlier_defaults=self.earlier_defaults)

    @property
    def spec(self) -> str:
        return f"{self.provider}:{self.model}" + (f"@{self.revision}" if self.revision else "")

    def request(self, *, params: Json | None = None, **fields: Any) -> "Request":
        """A request to this model, with this pin's settings over the given `params`."""
        settings = dict(params or ())
        if self.temperature is not None:
            settings["temperature"] = self.temperature
        if self.max_tokens is not None:
            settings["max_tokens"] = self.max_tokens
        return Request(
            provider=self.provider,
            model=self.model,
            revision=self.revision,
            identity=self.identity,
            params=settings | self.params,
            earlier_defaults=self.earlier_defaults,
            default_limit=self.default_limit,
            **fields,
        )


class Message(NamedTuple):
    role: str
    content: str


@dataclass(slots=True, kw_only=True)
class Request:
    """One model call, in no provider's wire format. Use `dataclasses.replace` to vary one."""

    kind: Kind = "chat"
    provider: str
    model: str
    revision: str | None = None
    identity: Json = field(default_factory=dict)
    messages: tuple[Message, ...] = ()
    images: tuple[Image, ...] = ()
    """Each stands where its marker does in a message. `parts` puts them there."""
    prompt: str | None = None
    """The text of a call that is not a chat."""
    params: Json = field(default_factory=dict)
    """`temperature`, `max_tokens`, `top_logprobs`, `json_schema`, and the user's own fields."""
    opening: str | None = None
    """Words that the reply is made to begin with."""
    options: tuple[str, ...] = ()
    """The verdicts that may follow the opening; the reply gives a probability for each."""
    repeat: int = 0
    attempt: int = 0
    earlier_defaults: Json = field(default_factory=dict, compare=False, repr=False)
    default_limit: bool = field(default=False, compare=False, repr=False)
    """These two are the pin's. Like `cache_marks`, they are outside the key."""
    cache_marks: tuple[tuple[int, int], ...] = field(default=(), compare=False, repr=False)
    """The message and offset at which each prefix ends that the provider should cache."""
    canonical: bytes = field(init=False, repr=False)
    key: str = field(init=False)

    def __post_init__(self) -> None:
        self.canonical = canonical(self.to_json(), has_floats=False)
        self.key = hashlib.sha256(self.canonical).hexdigest()

    @property
    def texts(self) -> Iterator[str]:
        yield from (message.content for message in self.messages)
        yield self.prompt or ""

    def parts(self, text: str) -> list[str | Image]:
        """One of the messages' texts, as texts and images in order."""
        return with_images(text, self.images)

    def to_json(self) -> Json:
        return _present(
            kind=self.kind,
            provider=self.provider,
            model=self.model,
            revision=self.revision,
            identity=self.identity and whole_floats_as_ints(self.identity),
            messages=[{"role": role, "content": content} for role, content in self.messages],
            images=self.images and [image.to_json() for image in self.images],
            prompt=self.prompt,
            params=whole_floats_as_ints(self.params),
            opening=self.opening,
            options=self.options,
            repeat=self.repeat,
            attempt=self.attempt,
        )

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        messages = tuple(Message(**message) for message in stored.get("messages", ()))
        images = tuple(map(Image.from_json, stored.get("images", ())))
        options = tuple(stored.get("options", ()))
        return cls(**{**stored, "messages": messages, "images": images, "options": options})


@dataclass(slots=True, kw_only=True)
class Reply:
    """What a model answered, unparsed."""

    text: str = ""
    finish: Finish = "stop"
    served_model: str | None = None
    system_fingerprint: str | None = None
    upstream: str | None = None
    """Who answered behind a gateway: OpenRouter's host, or a LiteLLM proxy's deployment."""
    service_tier: str | None = None
    """The tier that it was billed under, where that is not the one asked for."""
    cost_usd: float | None = None
    """What the server says that it charged."""
    thinking: str | None = None
    usage: dict[str, int] = field(default_factory=dict)
    """`input_tokens`, `output_tokens`, and their parts `cached_tokens` and `reasoning_tokens`."""
    tokens: list[Json] = field(default_factory=list)
    """Each generated token as `{"text", "logprob", "top": {text: logprob}}`."""
    probabilities: dict[str, float] = field(default_factory=dict)
    """For each of the request's options, not normalised."""
    data: Json = field(default_factory=dict)
    """The answer to a call that is not text, such as an embedding."""

    @classmethod
    def verdict_only(cls, verdict: str, value: float) -> Self:
        """Stands for a reply of which another tool kept only the verdict."""
        return cls(data={"imported": {"verdict": verdict, "value": value}})

    def to_json(self) -> Json:
        return _present(**{name: getattr(self, name) for name in self.__slots__})

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        try:
            return cls(**stored)
        except TypeError:  # a newer version stored a field of its own
            return cls(**{name: value for name, value in stored.items() if name in cls.__slots__})


@dataclass(frozen=True, slots=True, kw_only=True)
class Judgment:
    """One question put to the judge, and the verdict read from its reply."""

    key: str
    """The cache key of the call, under which `calls.jsonl.gz` holds the exact prompt."""
    verdict: str | None = None
    """As the judge wrote it. `None` if no verdict could be read."""
    value: float | None = None
    reasoning: str = ""
    order: Order | None = None
    repeat: int = 0
    mass: float | None = None
    """For a weighted verdict: the probability that the verdict options held in all."""
    judge: str | None = None
    """In a panel or a cascade: which judge gave it."""
    about: str | None = None
    """Where a row is asked several things, which one this is, such as `step 2`."""
    scorer: str | None = None
    """In a run of several scorers: the name of the one that asked."""
    imported: bool = False
    """Another tool recorded the verdict without the judge's reply, so nothing was parsed."""

    def to_json(self) -> Json:
        return _present(
            scorer=self.scorer,
            about=self.about,
            verdict=self.verdict,
            value=self.value,
            order=self.order,
            repeat=self.repeat or None,
            mass=self.mass,
            judge=self.judge,
            imported=self.imported or None,
            reasoning=self.reasoning,
            key=self.key,
        )


@dataclass(frozen=True, slots=True)
class Score:
    """What a scorer found for one sample: a value for each measure that applies to it."""

    values: dict[str, float]
    judgments: tuple[Judgment, ...] = ()
    detail: Json = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    """Labels that only scoring finds. They replace those read from the sample's metadata."""


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a scorer gave a sample no score. It is left out of its metrics, and always counted."""

    cause: str
    message: str
    judgments: tuple[Judgment, ...] = field(default=(), repr=False, compare=False)
    partial: Score | None = field(default=None, repr=False, compare=False)
    """In a run of several scorers: what the others found for the sample."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    """One line of `results.jsonl`: `scores`, a `failure`, or with several scorers both."""

    id: str
    scores: dict[str, float] = field(default_factory=dict)
    failure: Failure | None = None
    cluster: str | None = None
    groups: dict[str, str] = field(default_factory=dict)
    detail: Json = field(default_factory=dict)
    judgments: tuple[Judgment, ...] = ()
    traits: Json = field(default_factory=dict)
    """What the diagnostics read from the row's columns, such as its confidence."""

    @property
    def has_scores(self) -> bool:
        """Whether any scorer scored the row, so that it is in the run's table."""
        return not self.failure or bool(self.scores)

    @property
    def is_variant(self) -> bool:
        """A variant of another row is outside the run's metrics."""
        return "variant_of" in self.traits

    @classmethod
    def of(cls, sample: Sample, outcome: Score | Failure, groups: dict[str, str]) -> Self:
        score = outcome if isinstance(outcome, Score) else outcome.partial or Score({})
        return cls(
            id=sample.id,
            scores={name: rounded(value) for name, value in score.values.items()},
            failure=outcome if isinstance(outcome, Failure) else None,
            cluster=sample.cluster,
            groups=groups | score.groups,
            detail=score.detail,
            judgments=outcome.judgments,
        )

    def to_json(self) -> Json:
        return _present(
            id=self.id,
            scores=self.scores,
            failure=self.failure and {"cause": self.failure.cause, "message": self.failure.message},
            cluster=self.cluster,
            groups=self.groups,
            detail=self.detail,
            traits=self.traits,
            judgments=[judgment.to_json() for judgment in self.judgments],
        )

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        judgments = tuple(Judgment(**judgment) for judgment in stored.get("judgments", ()))
        failure = Failure(**stored["failure"]) if "failure" in stored else None
        return cls(**{**stored, "judgments": judgments, "failure": failure})


@dataclass(frozen=True, slots=True)
class Measure:
    """The range of a per-row value. Intervals need it; `None` is unbounded."""

    low: float | None = None
    high: float | None = None
    rate: bool = False
    """A fraction in JSON, a percentage on screen."""
    lower_is_better: bool = False


RATE = Measure(0, 1, rate=True)
FAULT_RATE = Measure(0, 1, rate=True, lower_is_better=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Metric:
    """An estimate with its 95% interval. With one observation there is no standard error."""

    value: float
    stderr: float | None
    ci95: tuple[float, float] | None
    n: int

    def to_json(self) -> Json:
        return {
            "value": rounded(self.value),
            "stderr": None if self.stderr is None else rounded(self.stderr),
            "ci95": self.ci95 and [rounded(end) for end in self.ci95],
            "n": self.n,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        ends = stored["ci95"] and tuple(stored["ci95"])
        return cls(value=stored["value"], stderr=stored["stderr"], ci95=ends, n=stored["n"])


@dataclass(slots=True, kw_only=True)
class Usage:
    """What one invocation spent. Tokens are those of the calls it made; unknown cost is `None`."""

    calls_made: int = 0
    calls_cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    cached_tokens: int = 0
    """The input tokens that providers read from their own prompt caches."""
    prompt_cache_saved_usd: float = 0.0
    """What those caches took off the cost, less the surcharge on writing to them."""
