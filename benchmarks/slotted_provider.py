"""The stand-in provider with a number of slots, behind which calls queue as in llama.cpp.

python benchmarks/slotted_provider.py ../shared/tools/fake_provider.py 4 --latency 1
"""

import asyncio
import heapq
import runpy
import sys
import time

stand_in = runpy.run_path(sys.argv.pop(1))
free_at = [0.0] * int(sys.argv.pop(1))
answer = stand_in["Provider"].post


def queued(provider, path, body):
    seconds, reply = answer(provider, path, body)
    now = time.monotonic()
    done = max(now, free_at[0]) + seconds
    heapq.heapreplace(free_at, done)
    return done - now, reply


stand_in["Provider"].post = queued
asyncio.run(stand_in["serve"](stand_in["parse_options"]()))
