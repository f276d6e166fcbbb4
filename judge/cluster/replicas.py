"""A local model, or the sandbox, as Ray actors: one replica a GPU, or else one a node."""

import asyncio
import os
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from judge.backends.base import Backend, Connection, Spec, Transient
from judge.backends.hf import source
from judge.backends.registry import create_backend
from judge.cluster.connection import on_node, working_nodes
from judge.errors import JudgeError, ProviderError
from judge.types import Reply, Request

_PIECE_BYTES = 32 << 20


class Replica:
    """Runs on a node. It knows nothing of the cache, so losing it loses only its calls."""

    def __init__(self, spec: Spec, connection: Connection, threads: int) -> None:
        os.environ["OMP_NUM_THREADS"] = str(threads)  # Ray would leave the model one
        self._spec = spec
        self._connection = connection
        self._backend: Backend | None = None
        self._received: Path | None = None

    def open(self, content_hash: str | None) -> bool:
        """False if the model is a folder that this node does not have."""
        spec = replace(self._spec, model=str(self._received)) if self._received else self._spec
        folder = source.folder_of(spec)
        if content_hash and not (folder and source.content_hash(folder) == content_hash):
            return False
        self._backend = self._backend or create_backend(spec, self._connection)
        return True

    def receive(self, name: str, offset: int, data: bytes) -> None:
        self._received = self._received or Path(tempfile.mkdtemp(prefix="judge-model-"))
        path = self._received / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("r+b" if offset else "wb") as file:
            file.seek(offset)
            file.write(data)

    async def send(self, request: Request) -> Reply | JudgeError | None:
        """`None` from a replica that was restarted and must be opened again."""
        if self._backend is None:
            return None
        try:
            await self._backend.connect()
            return await self._backend.send(request)
        except JudgeError as error:
            return error

    async def close(self) -> None:
        if self._backend:
            await self._backend.aclose()
        if self._received:
            shutil.rmtree(self._received)


@dataclass
class _Handle:
    actor: Any
    opening: asyncio.Lock
    opened: bool = False
    busy: int = 0


class Replicas:
    """Sends a backend's calls to the least busy replica."""

    def __init__(self, ray: Any, backend: Backend) -> None:
        self._ray = ray
        self._backend = backend
        nodes = working_nodes(ray)
        uses_gpus = backend.spec.provider == "hf" and backend.connection.device != "cpu"
        gpus = [n for n in nodes for _ in range(int(n["Resources"].get("GPU", 0)) * uses_gpus)]
        self._places, self._gpus = gpus or nodes, int(bool(gpus))
        self._handles: list[_Handle] = []
        self.concurrency = backend.concurrency * len(self._places)

    async def send(self, request: Request) -> Reply:
        self._handles = self._handles or [self._start(node) for node in self._places]
        handle = min(self._handles, key=lambda handle: handle.busy)
        handle.busy += 1
        try:
            await self._open(handle, request)
            answer: Reply | JudgeError | None = await handle.actor.send.remote(request)
        except self._ray.exceptions.RayActorError:
            answer = None
        except self._ray.exceptions.RayError as error:
            raise ProviderError(f"{self._backend.spec} failed on Ray: {error}") from None
        finally:
            handle.busy -= 1
        if answer is None:
            handle.opened = False
            raise Transient("a Ray worker was lost")
        if isinstance(answer, JudgeError):
            raise answer
        return answer

    async def aclose(self) -> None:
        handles, self._handles = self._handles, []
        closing = [asyncio.wait_for(handle.actor.close.remote(), 30) for handle in handles]
        await asyncio.gather(*closing, return_exceptions=True)
        for handle in handles:
            self._ray.kill(handle.actor)

    def _start(self, node: Any) -> _Handle:
        threads = max(1, int(node["Resources"]["CPU"]) // self._places.count(node))
        # No key goes to a worker; and a replica holds no CPU, or the shards would wait for ever.
        connection = Connection(
            timeout=self._backend.connection.timeout,
            concurrency=self._backend.connection.concurrency,
            device="auto" if self._gpus else "cpu",
        )
        actor = self._ray.remote(Replica).options(
            num_cpus=0, num_gpus=self._gpus, max_restarts=-1, scheduling_strategy=on_node(node)
        )
        return _Handle(actor.remote(self._backend.spec, connection, threads), asyncio.Lock())

    async def _open(self, handle: _Handle, request: Request) -> None:
        content_hash = request.revision if request.model == "folder" else None
        async with handle.opening:
            if not handle.opened and not await handle.actor.open.remote(content_hash):
                await self._send_folder(handle)
                if not await handle.actor.open.remote(content_hash):
                    raise ProviderError(f"{self._backend.spec} is not the folder that was pinned")
            handle.opened = True

    async def _send_folder(self, handle: _Handle) -> None:
        folder = source.folder_of(self._backend.spec)
        for path in sorted(folder.rglob("*")) if folder else ():
            assert folder
            name = path.relative_to(folder)
            if not path.is_file() or any(part.startswith(".") for part in name.parts):
                continue
            with path.open("rb") as file:
                for offset in range(0, path.stat().st_size or 1, _PIECE_BYTES):
                    data = await asyncio.to_thread(file.read, _PIECE_BYTES)
                    await handle.actor.receive.remote(name.as_posix(), offset, data)
