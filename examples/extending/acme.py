"""A backend, which turns a `Request` into a `Reply`. This one is a stand-in and calls no model.

The cache, retries, limits and budgets are around it. A provider that is reached over HTTP
subclasses `HostedBackend` and calls `self.http`, which handles proxies, certificates, time-outs,
the limit on a reply's size, and removing keys from messages.
"""

from judge.plugins import Backend, Reply


class AcmeBackend(Backend):
    async def send(self, request):
        # A provider's client goes here, with self.connection's base_url and api_key.
        return Reply(text="Rating: [[7]]", served_model=request.model)
