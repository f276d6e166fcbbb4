"""The signals on which judge stops in good order."""

import signal

_ALWAYS = (signal.SIGINT, signal.SIGTERM)
_UNLESS_TAKEN = (
    *("SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU"),
    *("SIGVTALRM", "SIGPROF", "SIGPWR", "SIGBREAK"),
)


def stop_signals() -> list[signal.Signals]:
    """Those that would end the process. One that `nohup` ignores, or a host handles, is left."""
    known = (getattr(signal, name) for name in _UNLESS_TAKEN if hasattr(signal, name))
    return [*_ALWAYS, *(number for number in known if signal.getsignal(number) == signal.SIG_DFL)]
