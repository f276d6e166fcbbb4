"""What a seed draws: a workload, a store, a cap, processes, and the faults that befall them."""

import random
from dataclasses import dataclass

from tests.simulation.workloads import COMMANDS, PROVIDERS

STORES = ("sqlite", "files", "bundle", "valkey")
SIGNALS = ("SIGKILL", "SIGKILL", "SIGINT", "SIGTERM", "SIGHUP")
DISK_FAULTS = ("files cannot grow", "no room", "a write fails", "crash at a write")
SERVER_FAULTS = ("full", "read-only", "connections dropped")
USAGE_FAULTS = ("no usage", "no output count", "absurd usage")
CALL_FAULTS = (
    *("429", "500", "dropped", "cut short", "error in a 200", "broken off", "final 500"),
    *("absurd headers", *USAGE_FAULTS),
)
BATCH_FAULTS = ("429", "500", "403", "answer lost", "502 after it passed", "row never ran")


@dataclass(frozen=True)
class Process:
    fault: str | None
    moment: int
    """The fault comes with the process's nth request, or with its nth write."""
    stderr_closed: bool


@dataclass(frozen=True)
class Round:
    """Processes that run side by side."""

    processes: tuple[Process, ...]
    server_fault: str | None = None
    server_moment: int = 0
    damage_after: bool = False


@dataclass(frozen=True)
class Schedule:
    seed: int
    workload: str
    provider: str
    store: str
    concurrency: int
    cap: float | None
    shared_cap: bool
    one_out: bool
    own_machines: bool
    """Each process has a cache folder of its own, and only the server is shared."""
    provider_faults: tuple[str, ...]
    fault_rate: float
    rounds: tuple[Round, ...]
    """One more follows, with no fault and no cap."""
    ends_in_batches: bool
    """Otherwise that last round has no --batch, and must still use what open batches hold."""


def draw(seed):
    dice = random.Random(seed)
    workload, store = dice.choice(list(COMMANDS)), dice.choice(STORES)
    kinds = BATCH_FAULTS if "batch" in workload else CALL_FAULTS
    if "cascade" in workload:  # a cheap judge that fails for good is rightly passed over
        kinds = tuple(kind for kind in kinds if kind not in ("final 500", "row never ran"))
    if workload == "suite":  # its answers carry their token counts into all of its files
        kinds = tuple(kind for kind in kinds if kind not in USAGE_FAULTS)

    def process():
        fault = dice.choice([None, dice.choice(SIGNALS), dice.choice(DISK_FAULTS)])
        return Process(fault, dice.randint(1, 7), dice.random() < 0.2)

    def one_round():
        return Round(
            tuple(process() for _ in range(dice.choice([1, 1, 2, 2, 3]))),
            dice.choice([None, None, *SERVER_FAULTS]) if store == "valkey" else None,
            dice.randint(1, 6),
            dice.random() < 0.15,
        )

    rounds = tuple(one_round() for _ in range(dice.choice([1, 1, 2])))
    cap = dice.choice([None, round(dice.uniform(0.02, 0.1), 3)])
    # An outbox is emptied by the machine that filled it, so that one has to come back.
    uses_outbox = any(each.server_fault for each in rounds)
    return Schedule(
        seed=seed,
        workload=workload,
        provider=dice.choice(PROVIDERS),
        store=store,
        concurrency=dice.choice([1, 2, 4]),
        cap=cap,
        shared_cap=store == "valkey" and bool(cap) and dice.random() < 0.5,
        one_out=dice.random() < 0.5,
        own_machines=store == "valkey" and not uses_outbox,
        provider_faults=tuple(dice.sample(kinds, dice.randint(1, 3))),
        fault_rate=dice.choice([0, 0.2, 0.5]),
        rounds=rounds,
        ends_in_batches=dice.random() < 0.5,
    )
