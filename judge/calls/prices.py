"""What a call costs: the user's own prices, else those of the `genai-prices` table."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from judge.backends.base import Backend
from judge.backends.known_models import bare_name
from judge.backends.registry import parse_spec
from judge.errors import UsageError
from judge.jsontext import Json, rounded
from judge.settings import Rates, Settings
from judge.types import Reply, Request

BATCH = "batch"
OWN_PRICE = "your settings"

_MILLION = 1_000_000
_STANDARD_TIERS = (None, "auto", "default", "standard_only")
_HOUR_LONG_WRITE = 2
"""Anthropic's price of writing a prefix for an hour, in input prices."""
_REGIONAL = 1.1
_REGIONAL_HOSTS = ("us.api.openai.com", "eu.api.openai.com")
_OPEN_WEIGHTS = ("gpt-oss", "gemma")
_PERIOD = 1800
"""Some prices change with the time of day, on the hour or the half-hour."""
_TABLE_NAMES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}


@dataclass(frozen=True, slots=True)
class Price:
    steps: tuple[tuple[int, Rates], ...]
    """Each set of rates holds for prompts of more than its number of tokens."""
    source: str

    def of(self, usage: Mapping[str, int]) -> float | None:
        """`None` if the server did not say how many tokens it used."""
        if "input_tokens" not in usage and not self.free:
            return None
        total = usage.get("input_tokens", 0)
        rates = self._rates(total)
        read, written = usage.get("cached_tokens", 0), usage.get("cache_write_tokens", 0)
        for_an_hour = min(written, usage.get("cache_write_1h_tokens", 0))
        return (
            max(0, total - read - written) * rates.input
            + for_an_hour * _HOUR_LONG_WRITE * rates.input
            + read * (rates.input if rates.cached_input is None else rates.cached_input)
            + (written - for_an_hour)
            * (rates.input if rates.cache_write is None else rates.cache_write)
            + usage.get("output_tokens", 0) * rates.output
        ) / _MILLION

    def saved_by_cache(self, usage: Mapping[str, int]) -> float:
        """Against the same call with no prompt cache. A write that is never read is a loss."""
        if not usage.keys() & {"cached_tokens", "cache_write_tokens"}:
            return 0.0
        plain = {name: count for name, count in usage.items() if not name.startswith("cache")}
        return (self.of(plain) or 0) - (self.of(usage) or 0)

    def of_reply(self, request: Request, reply: Reply) -> float | None:
        """`None` if the server left out a count that the bill depends on."""
        if reply.cost_usd is not None and self.source != OWN_PRICE:
            return reply.cost_usd
        writes = request.kind in ("chat", "completion")
        wrote = reply.text or reply.thinking or reply.finish == "length"
        if writes and wrote and "output_tokens" not in reply.usage and not self.free:
            return None
        return self.of(reply.usage)

    def at_most(self, input_tokens: int, output_tokens: int) -> float:
        rates = self._rates(input_tokens)
        dearest = max(rates.input, rates.cache_write or 0)
        return (input_tokens * dearest + output_tokens * rates.output) / _MILLION

    @property
    def free(self) -> bool:
        return not any(rates.input or rates.output for _, rates in self.steps)

    def to_json(self) -> Json:
        return self.steps[0][1].model_dump(exclude_none=True) | {"source": self.source}

    def _rates(self, input_tokens: int) -> Rates:
        return next(rates for over, rates in reversed(self.steps) if input_tokens > over)


class PriceList:
    """Each model's price is looked up on first need, since loading the table takes 0.3 s."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings
        self._found: dict[tuple[Backend, str | None, bool], Price | None] = {}
        self._period = 0
        self._loading = asyncio.Lock()

    async def find(self, backend: Backend, params: Json, *, batch: bool = False) -> Price | None:
        asked = "fast" if params.get("speed") == "fast" else params.get("service_tier")
        tier = BATCH if batch else None if asked in _STANDARD_TIERS else str(asked)
        regional = backend.host in _REGIONAL_HOSTS or params.get("inference_geo") == "us"
        if (period := int(time.time() // _PERIOD)) != self._period:
            self._period, self._found = period, {}
        found, key = self._found, (backend, tier, regional)
        if key not in found:
            async with self._loading:
                if key not in found:
                    found[key] = await asyncio.to_thread(self._look_up, *key)
        return found[key]

    async def for_reply(
        self, backend: Backend, request: Request, reply: Reply, *, batch: bool = False
    ) -> Price | None:
        """A provider may serve a call under another tier than the one asked for."""
        tier = {"service_tier": reply.service_tier} if reply.service_tier else {}
        return await self.find(backend, request.params | tier, batch=batch)

    async def require(self, backend: Backend, params: Json, *, batch: bool = False) -> Price:
        """Under a cap, a model with no known price is refused rather than taken as free."""
        if price := await self.find(backend, params, batch=batch):
            return price
        raise UsageError(
            f"no price is known for {backend.spec}, so a cost cap cannot hold. Give its dollars "
            f"a million tokens with --price INPUT,OUTPUT, or as `price` under "
            f'[models."{backend.spec.model}"] in judge.toml'
        )

    def _look_up(self, backend: Backend, tier: str | None, regional: bool) -> Price | None:
        if backend.local:
            return Price(((-1, Rates(input=0, output=0)),), "runs on this machine")
        if own := backend.connection.price:
            return Price(((-1, own),), OWN_PRICE)
        if settings := self._settings:
            is_judge = settings.judge and parse_spec(settings.judge) == backend.spec
            own = settings.price if is_judge else None
            if rates := own or backend.facts(settings.models).price:
                return Price(((-1, rates),), OWN_PRICE)
        return _from_table(backend, tier, _REGIONAL if regional else 1)


def _from_table(backend: Backend, tier: str | None, uplift: float) -> Price | None:
    if not backend.sold_as:
        return None
    import genai_prices

    table, (seller, name) = genai_prices.data_snapshot.get_snapshot(), backend.sold_as
    try:
        provider = table.find_provider(None, None, backend.base_url or "")
    except LookupError:  # an unknown host that serves one of the seller's models is a proxy
        provider = None
        if seller != "aws" and backend.self_hosted and bare_name(name).startswith(_OPEN_WEIGHTS):
            return None  # anyone can serve these, at any price or none
    try:
        _, model = table.find_provider_model(name, provider, None if provider else seller, None)
    except LookupError:
        return None
    now = datetime.now(UTC)
    listed = model.get_prices(now)
    if tier:
        contexts = (variant.when for variant in model.price_variants or ())
        context = next((when for when in contexts if list(when.values()) == [tier]), None)
        if context is None and tier not in (BATCH, "flex"):  # these two never cost more
            return None
        listed = model.get_prices(now, context)
    prices = {ours: vars(listed).get(theirs) for ours, theirs in _TABLE_NAMES.items()}
    if prices["input"] is None or vars(listed).get("requests_kcount"):
        return None
    prices["output"] = prices["output"] or 0
    overs = {step.start for price in prices.values() for step in getattr(price, "tiers", ())}
    steps = tuple(
        (
            over,
            Rates(
                **{
                    name: rounded(_above(over, p) * uplift)
                    for name, p in prices.items()
                    if p is not None
                }
            ),
        )
        for over in sorted({-1, *overs})
    )
    return Price(steps, f"genai-prices {genai_prices.__version__}")


def _above(tokens: int, price: Any) -> float:
    reached = [step.price for step in getattr(price, "tiers", ()) if step.start <= tokens]
    return float(reached[-1] if reached else getattr(price, "base", price))
