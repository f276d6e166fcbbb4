"""Faults that judge once had, to put back in: the simulation must find each."""

from judge.cache.leases import Leases
from judge.calls.batch_ledger import Ledger
from judge.calls.holds import Holds
from judge.runs.generation.answerer import Answerer


def no_leases():
    take = Leases.take
    Leases.take = lambda self, name: take(self, name) or name != "writer"


def unreported_is_free():
    Holds.charge = lambda self, request, reply, price: price.of(reply.usage) or 0.0


def order_recorded_only_when_answered():
    update = Ledger.update
    Ledger.update = lambda self, order: order.id and update(self, order)


def latency_in_suites():
    start = Answerer.__init__
    Answerer.__init__ = lambda self, *arguments, timed: start(self, *arguments, timed=True)


SABOTAGE = {
    fault.__name__: fault
    for fault in (
        no_leases,
        unreported_is_free,
        order_recorded_only_when_answered,
        latency_in_suites,
    )
}
