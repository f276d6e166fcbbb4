"""Finds the rows that answer one prompt, so that intervals count them as one observation."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import IO, Self

from judge import jsontext
from judge.benchmarks.registry import benchmark_for
from judge.errors import InputError, UsageError, counted
from judge.inputs.columns import CLUSTER, label, look_up
from judge.inputs.join import text_of
from judge.runs.diagnostics.detector import PREFIXES
from judge.runs.manifest import Manifest
from judge.runs.sample_writer import write_clusters
from judge.types import Sample

QUESTION_IDS = ("question_id", "problem_id", "task_id")

_HASH_BYTES = 12


class ClusterFinder:
    """Links rows by the user's `column`, or else by equal prompts and equal question ids.

    A row that has a cluster already, such as a turn of a conversation, moves with its cluster.
    With `keep_own`, it stays where its benchmark put it.
    """

    def __init__(self, column: str | None = None, *, keep_own: bool = False) -> None:
        self.column = column
        self._keep_own = keep_own and column is None
        self._keys: dict[str, bytes] = {}
        """Each row's hashes, joined: a list would double the memory that a row takes."""

    @classmethod
    def for_bench(cls, bench: str | None, column: str | None = None) -> Self:
        return cls(column, keep_own=benchmark_for(bench) is not None)

    def add(self, sample: Sample) -> None:
        if sample.cluster is None or not self._keep_own:
            # A conversation's last turn holds all of its prompt, so a later row replaces the keys.
            self._keys[sample.cluster or sample.id] = self._keys_of(sample)

    def _keys_of(self, sample: Sample) -> bytes:
        if self.column is not None:
            if not (name := label(look_up(sample.metadata, self.column))):
                others = ", ".join(sample.metadata) or "none"
                raise InputError(
                    f"--field cluster={self.column}: the row {sample.id} has no value in that "
                    f"column. Its other columns: {others}"
                )
            return _hash(name)
        keys = b""
        if text := text_of(sample):
            shown: list[object] = [sample.system, sample.context, sample.references]
            shown.append(sample.metadata.get("choices"))
            keys += _hash([text, *shown] if any(shown) else text)
        for column in QUESTION_IDS if sample.metadata else ():
            if name := label(look_up(sample.metadata, column)):
                keys += _hash([column, name])
        return keys

    def clusters(self) -> dict[str, str]:
        """For each row or cluster that shares its prompt: the id of the first one to have it."""
        parents: dict[str, str] = {}
        first_with: dict[bytes, str] = {}

        def root(name: str) -> str:
            while (parent := parents.get(name, name)) != name:
                parents[name] = parents.get(parent, parent)
                name = parent
            return name

        for name, keys in self._keys.items():
            for at in range(0, len(keys), _HASH_BYTES):
                if (first := first_with.setdefault(keys[at : at + _HASH_BYTES], name)) != name:
                    parents[root(name)] = root(first)
        first_with.clear()
        firsts = {root(name) for name in parents if parents[name] != name}
        shared = {name: first for name in self._keys if (first := root(name)) in firsts}
        if len(firsts) == 1 and len(shared) == len(self._keys) and self.column is None:
            return {}  # a file of one prompt is about that prompt, and its rows are separate draws
        return shared

    def clusters_for(self, manifest: Manifest) -> dict[str, str]:
        """Variants are tied to their originals by id, and programs to their tests, so both stay."""
        benchmark = benchmark_for(manifest.bench)
        if PREFIXES.keys() & manifest.diagnostics:
            if self.column:
                raise UsageError("--field cluster would part variants from their originals")
            return {}
        return {} if benchmark and benchmark.runs_code and not self.column else self.clusters()


def finder_of(samples: Iterable[Sample], manifest: Manifest) -> ClusterFinder:
    """For a run that was stored without its clusters."""
    finder = ClusterFinder.for_bench(manifest.bench)
    for sample in samples:
        finder.add(sample)
    return finder


def clustered(samples: Sequence[Sample], fields: Mapping[str, str]) -> list[Sample]:
    """The user's own rows, held in memory, in the clusters that a run would give them."""
    finder = ClusterFinder(next((c for role, c in fields.items() if role.lower() == CLUSTER), None))
    for sample in samples:
        finder.add(sample)
    found = finder.clusters()
    return [replace(s, cluster=found.get(s.cluster or s.id, s.cluster)) for s in samples]


def with_clusters(manifest: Manifest, samples: IO[bytes], finder: ClusterFinder) -> Manifest:
    """Write the clusters into `samples`, and give the manifest of what is then there."""
    if not (clusters := finder.clusters_for(manifest)):
        return manifest
    prompts = counted(len(set(clusters.values())), "prompt")
    stable = manifest.stable_sha256 and jsontext.digest([manifest.stable_sha256, clusters])
    content = write_clusters(samples, clusters)
    return replace(manifest, samples_sha256=content, stable_sha256=stable).with_notes(
        f"{len(clusters):,} answers share {prompts}. Intervals count a prompt as one observation"
        + ("" if finder.column else " (--field cluster=COLUMN groups the rows otherwise)")
    )


def _hash(parts: object) -> bytes:
    is_text = isinstance(parts, str)
    data = f" {parts}".encode(errors="surrogatepass") if is_text else jsontext.canonical(parts)
    return hashlib.sha256(data).digest()[:_HASH_BYTES]
