"""Running a Judge from a terminal: Ctrl-C, and the progress bar."""

import asyncio
import signal
import sys
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from judge.api import Judge
from judge.calls.concurrency import MOST, open_files
from judge.runs.execute import OnProgress, Progress
from judge.signals import stop_signals

T = TypeVar("T")

_INSISTING = (signal.SIGINT, signal.SIGTERM)
_ECHO_SECONDS = 0.5
"""A wrapper such as `timeout` passes on a signal that its whole group was also sent."""
_SECONDS_BETWEEN_LOG_LINES = 30
_SECONDS_BETWEEN_REDRAWS = 0.1


def run_with(judge: Judge, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """The first Ctrl-C stops new calls and waits for those in flight; the second does not wait.

    Any other signal that would end the process is taken as a Ctrl-C.
    """
    first_signal: float | None = None
    open_files(raise_to=4 * MOST)  # a shell's usual limit would bound the calls in flight

    async def main(restore: ExitStack) -> T:
        whole, task = asyncio.current_task(), None

        def stop(number: int) -> None:
            nonlocal first_signal
            if first_signal is None:
                first_signal = time.monotonic()
                # Once the work has ended by itself, the wait for paid calls has already begun.
                if target := task or whole:
                    target.cancel()
            elif whole and number in _INSISTING and time.monotonic() > first_signal + _ECHO_SECONDS:
                whole.cancel()

        _on_signals(stop, restore)
        async with judge:
            task = asyncio.create_task(work())
            # If closing fails or is cut short, the error of the work has nobody to go to.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            await asyncio.wait([task])
        return task.result()

    # The loop waits for its pool as it closes, and a thread may be reading an open stdin.
    threads = _ThreadsNotWaitedFor(thread_name_prefix="judge")
    try:
        with ExitStack() as restore, asyncio.Runner() as runner:
            runner.get_loop().set_default_executor(threads)
            return runner.run(main(restore))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


class _ThreadsNotWaitedFor(ThreadPoolExecutor):
    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait=False, cancel_futures=cancel_futures)


def _on_signals(stop: Callable[[int], object], restore: ExitStack) -> None:
    loop = asyncio.get_running_loop()
    with suppress(RuntimeError, ValueError):  # not the main thread
        try:
            for number in stop_signals():
                loop.add_signal_handler(number, stop, number)
        except NotImplementedError:  # Windows
            signal.signal(signal.SIGINT, lambda n, _: loop.call_soon_threadsafe(stop, n))
            restore.callback(signal.signal, signal.SIGINT, signal.default_int_handler)


@contextmanager
def progress_bar(title: str = "scoring") -> Iterator[OnProgress]:
    """A bar on a terminal; elsewhere, a line now and then."""
    if not sys.stderr.isatty():
        yield _throttled(_SECONDS_BETWEEN_LOG_LINES, lambda p: _log_line(title, p))
        return
    from rich import progress as bars
    from rich.console import Console

    bar = bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn(title),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.description}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=None)
    with bar:
        yield _throttled(
            _SECONDS_BETWEEN_REDRAWS,
            lambda p: bar.update(task, completed=p.done, total=p.rows, description=_calls(p)),
        )


def _throttled(seconds: float, show: OnProgress) -> OnProgress:
    due = time.monotonic() + seconds

    def on_progress(progress: Progress) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + seconds
            show(progress)

    return on_progress


def _log_line(title: str, progress: Progress) -> None:
    print(f"{title}: {progress.done:,}/{progress.rows:,} rows, {_calls(progress)}", file=sys.stderr)


def _calls(progress: Progress) -> str:
    calls = f"{progress.usage.calls_made:,} calls made, {progress.usage.calls_cached:,} cached"
    return f"{calls}; bound by {progress.bound_by}" if progress.bound_by else calls
