"""A minute of the simulation, and the proof that it can fail."""

import subprocess
import sys

import pytest

from tests.simulation.schedule import USAGE_FAULTS, draw
from tests.support.files import ROOT, need


def simulate(*arguments):
    need(sys.platform == "linux", "the simulation needs Linux")
    command = [sys.executable, "-m", "tests.simulation", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    print(done.stdout, done.stderr)  # pytest shows this whole, where it would cut an assertion
    return done


@pytest.mark.timeout(900)
def test_no_schedule_breaks_an_invariant():
    done = simulate("0-59")
    assert (done.returncode, "60 schedules, 0 failed" in done.stdout) == (0, True), done.stdout


def on_a_folder_side_by_side(schedule):
    processes = schedule.rounds[0].processes
    calm = len(processes) > 1 and not any(process.fault for process in processes)
    return calm and schedule.store != "valkey" and schedule.workload == "plain"


def capped_with_usage_missing(schedule):
    lacking = schedule.provider_faults == (USAGE_FAULTS[1],) and schedule.fault_rate
    return lacking and schedule.cap and schedule.workload in ("checks", "panel")


def batch_killed_as_it_is_ordered(schedule):
    first = schedule.rounds[0].processes[0]
    ordering = schedule.provider == "anthropic" and (first.fault, first.moment) == ("SIGKILL", 1)
    return ordering and schedule.workload == "batch"


@pytest.mark.parametrize(
    ("sabotage", "exposes", "finding"),
    [
        ("no_leases", on_a_folder_side_by_side, "bought again"),
        ("unreported_is_free", capped_with_usage_missing, "over the cap"),
        ("order_recorded_only_when_answered", batch_killed_as_it_is_ordered, "bought again"),
    ],
)
def test_an_old_fault_that_is_put_back_is_found(sabotage, exposes, finding):
    seeds = [seed for seed in range(20_000) if exposes(draw(seed))][:10]
    done = simulate(*seeds, "--sabotage", sabotage, "--first")
    assert (done.returncode, finding in done.stdout) == (1, True), done.stdout
