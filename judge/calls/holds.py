"""What a call holds of a budget before it is sent, and what it is charged after."""

from judge.backends.base import Backend
from judge.calls.prices import OWN_PRICE, Price
from judge.types import Reply, Request

_MOST_IMAGE_TOKENS = 50_000  # gpt-4o-mini bills a large picture at about 48,000


class Holds:
    """One backend's. A server that has billed beyond a request's limits is expected to again."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._input_beyond = self._output_beyond = 0

    def most(self, request: Request, price: Price) -> float:
        return price.at_most(*self._most_tokens(request))

    def charge(self, request: Request, reply: Reply, price: Price) -> float:
        """The cost of the reply. A count that it does not report is taken at its most."""
        most_input, most_output = self._most_tokens(request)
        read = reply.usage.get("input_tokens") or most_input
        written = reply.usage.get("output_tokens") or most_output
        self._input_beyond += max(0, read - most_input)
        self._output_beyond += max(0, written - most_output)
        if reply.cost_usd is not None and price.source != OWN_PRICE:
            return reply.cost_usd
        if "input_tokens" not in reply.usage:
            return price.at_most(read, written)
        return price.of(reply.usage | {"output_tokens": written}) or 0.0

    def _most_tokens(self, request: Request) -> tuple[int, int]:
        # No token is shorter than a byte, and a request's JSON outweighs its chat framing.
        return (
            len(request.canonical) + _MOST_IMAGE_TOKENS * len(request.images) + self._input_beyond,
            self._backend.reply_limit(request) + self._output_beyond,
        )
