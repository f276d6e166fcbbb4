"""The interface that every provider implements."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, TypeVar

from judge.backends.batches import BatchApi
from judge.backends.known_models import facts_of
from judge.backends.usage import reply_limit_in
from judge.errors import JudgeError, RequestRejected, UsageError
from judge.jsontext import Json
from judge.settings import ModelFacts, Rates
from judge.types import Reply, Request

KeySource = Callable[[], str | Awaitable[str]]
"""Gives a key or token. It is asked at the first call, and again when the key is refused."""


@dataclass(frozen=True, slots=True)
class Spec:
    """`provider:model[@revision]`, as the user names a model."""

    provider: str
    model: str
    revision: str | None = None
    params: Json = field(default_factory=dict, compare=False)
    """The defaults that come with a built-in name, such as the precision of `local-3b`."""

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}" + (f"@{self.revision}" if self.revision else "")


@dataclass(frozen=True, slots=True, kw_only=True)
class Connection:
    """How to reach a provider. None of it can change a reply, so none of it is in a key."""

    base_url: str | None = None
    api_key: str | KeySource | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    provider: str | None = None
    """Whose the URL and the key are. Another provider's models in the same run do not get them."""
    untrusted: bool = False
    """The base URL came from a settings file: send it no credentials from the environment."""
    own_server: bool = False
    """A named judge's: it is sent that judge's key and headers, and none from the environment."""
    unusable: str | None = None
    """Why no call can be made. Cached replies can still be read."""
    models: Mapping[str, ModelFacts] = field(default_factory=dict)
    """The user's facts, some of which say how a model is reached."""
    price: Rates | None = None
    timeout: float = 300
    timeout_grows: bool = False
    """The user set no time-out, so a call that may write much is given longer."""
    device: str = "auto"
    """For a local model. Several, with commas between them, each hold a copy."""
    concurrency: int = 16
    concurrency_grows: bool = False
    """The user set none, so a server is given as many calls as it is found to take."""
    rpm: float | None = None
    tpm: float | None = None
    shared: bool = False
    """Many clients' calls go through it, so the refusal of one must not end the others."""


class Quota(NamedTuple):
    per_minute: float
    remaining: float | None = None


class Quotas(NamedTuple):
    """The rate limits that a response's headers state."""

    requests: Quota | None = None
    tokens: Quota | None = None


NO_QUOTAS = Quotas()

E = TypeVar("E", bound=JudgeError)


def billed(error: E) -> E:
    """Mark the error of a call that the model may have worked on: a cost cap counts it."""
    error.billed = True
    return error


class Transient(JudgeError):
    """A fault that may pass. The scheduler waits and sends the request again."""

    def __init__(
        self,
        message: str,
        *,
        retry_after: float | None = None,
        rate_limited: bool = False,
        unreachable: bool = False,
        overloaded: bool = False,
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.rate_limited = rate_limited
        self.unreachable = unreachable
        self.overloaded = overloaded or rate_limited
        """Fewer calls in flight might have avoided it."""


class KeyRefused(RequestRejected):
    """The provider does not take the key. One that can be renewed is, once."""


class UnknownRefusal(RequestRejected):
    """A refusal that may be of one prompt or of the settings. The other calls show which."""


class Backend(ABC):
    """Request in, Reply out, for one model. It knows nothing of rubrics, caches or retries.

    `send` raises Transient to be called again, CallFailed to fail the row, and ProviderError to
    stop the run. Creating a backend must be cheap and need no key: offline runs create one too.
    """

    reads_options: ClassVar[bool] = False
    """It gives the probability of each of a request's `options` instead of writing freely."""
    reads_images: ClassVar[bool] = False
    """It sends a request's `images`. Without this, a request that has any is refused."""
    identity_params: ClassVar[frozenset[str]] = frozenset()
    """For a local model: the user's parameters that go into its identity, not its requests."""
    local: ClassVar[bool] = False
    """It runs here, costs nothing, and has an identity to resolve."""

    def __init__(self, spec: Spec, connection: Connection) -> None:
        self.spec = spec
        self.connection = connection
        self.quotas = NO_QUOTAS
        """From the latest response. `send` sets it after its last `await`."""

    @property
    def concurrency(self) -> int:
        """How many calls it may be given at once."""
        return self.connection.concurrency

    @property
    def concurrency_grows(self) -> bool:
        """It may be given more than `concurrency`, for as long as its server keeps up."""
        return False

    def time_limit(self, request: Request) -> float:
        return self.connection.timeout

    @property
    def host(self) -> str | None:
        """The host and port that it calls, if any."""
        return None

    @property
    def base_url(self) -> str | None:
        return None

    @property
    def sold_as(self) -> tuple[str, str] | None:
        """The provider and the model under which the price table lists it."""
        return None

    def facts(self, overrides: Mapping[str, ModelFacts]) -> ModelFacts:
        return facts_of(self.spec.model, overrides)

    @property
    def cache_minimum(self) -> int:
        """The fewest tokens of a prefix that it marks for the provider's cache. 0 if it cannot."""
        return 0

    def batches(self) -> BatchApi | None:
        """The provider's batch API, if it has one."""
        return None

    def reply_limit(self, request: Request) -> int:
        """The most output tokens that the request can be billed for, as it is sent.

        A backend that raises or supplies a limit on the wire must say so here: caps rest on it.
        """
        if request.kind not in ("chat", "completion") or (request.options and self.reads_options):
            return 0
        return reply_limit_in(request.params)

    def weight(self, request: Request) -> int:
        """What a request counts against a limit on tokens a minute."""
        return len(request.canonical) // 4

    @property
    def self_hosted(self) -> bool:
        """The model's name is whatever the server's owner chose, so it proves nothing."""
        return False

    @property
    def record_name(self) -> str:
        """The name under which a local model's identity is kept. It holds no path."""
        return self.spec.model

    def identify(self, params: Mapping[str, object], recorded: Json | None) -> Json:
        """A local model's `revision` and whatever else pins it. It may block.

        `recorded` is the latest identity in the cache; return it if it still holds.
        """
        raise UsageError(f"{self.spec} has no identity to resolve")

    async def connect(self) -> None:  # noqa: B027
        """Do any slow start-up, so that calls do not pile up behind it. Called before each send."""

    @abstractmethod
    async def send(self, request: Request) -> Reply: ...

    async def aclose(self) -> None:  # noqa: B027
        """Release connections or weights."""
