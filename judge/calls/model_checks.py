"""Checks that the replies of a run all come from the same model, and collects warnings."""

import logging
import re

from judge.calls.gateway import Gateway, host_hash
from judge.errors import ModelDrift
from judge.types import Reply, Request

log = logging.getLogger(__name__)

_DATE = re.compile(r"[-@]20\d\d-?\d\d-?\d\d$")
_WORD = re.compile(r"[^-/]+")


class ModelChecks:
    def __init__(self) -> None:
        self.served: dict[str, str] = {}
        """For each model asked for, the one that answered."""
        self.warnings: list[str] = []
        self._first_was_cached: dict[str, bool] = {}
        self._upstreams: dict[str, list[str]] = {}
        self._hosts_checked: set[tuple[str, object]] = set()

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            log.warning("%s", message)

    def check_version(self, request: Request, reply: Reply, cached: bool) -> None:
        served = reply.served_model or ""
        asked = f"{request.provider}:{request.model}"
        spec = f"{asked}@{request.revision}" if request.revision else asked
        if reply.upstream:
            self._check_upstream(spec, reply.upstream)
        known = self.served.get(spec)
        if known is None or self._says_less(known, served, request):
            self.served[spec], self._first_was_cached[spec] = served, cached
            if served != request.model and not request.revision:
                self.warn(
                    f"{asked} is a floating alias, and {served} answered for it. "
                    f"To pin it, name that snapshot, or add @REVISION"
                )
        elif served != known and not self._says_less(served, known, request):
            first, second = (
                "cached" if c else "fresh" for c in (self._first_was_cached[spec], cached)
            )
            raise ModelDrift(
                f"the model behind {spec} changed: {first} replies came from {self.served[spec]} "
                f"and {second} ones from {served}. Their scores cannot share a mean, so the run "
                f"stopped. Name one snapshot as the judge, or start afresh under "
                f"{asked}@NEW-REVISION, or drop one version with "
                f"`judge cache prune --served-model NAME`"
            )

    def _says_less(self, name: str, other: str, request: Request) -> bool:
        """Gateways give one model's name with its date or without, or repeat the one asked for."""
        if name == other:
            return False
        if name == request.model:
            upstreams = (upstream for each in self._upstreams.values() for upstream in each)
            if any(upstream.rpartition("/")[2] == other for upstream in upstreams):
                return True
        undated = _DATE.sub("", other)
        return undated != other and sorted(_WORD.findall(name)) == sorted(_WORD.findall(undated))

    def _check_upstream(self, spec: str, upstream: str) -> None:
        seen = self._upstreams.setdefault(spec, [])
        if upstream not in seen:
            seen.append(upstream)
            if len(seen) > 1:
                self.warn(
                    f"the gateway sent calls for {spec} to {seen[0]} and to {upstream}. Hosts can "
                    f"differ in weights and precision, so tell the gateway to use one"
                )

    def check_host(self, request: Request, recorded: object, gateway: Gateway) -> None:
        if (request.model, recorded) in self._hosts_checked:
            return
        self._hosts_checked.add((request.model, recorded))
        scheduler = gateway.scheduler(request)
        if gateway.offline or request.revision or not (recorded and scheduler):
            return
        if recorded != host_hash(scheduler.backend.host):
            self.warn(
                f"cached replies of {request.model} were recorded from another host. If that "
                f"was another model under the same name, tell them apart with @REVISION"
            )
