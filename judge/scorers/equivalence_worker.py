"""Run as a script by `equivalence`: a line of JSON in, `True` or `False` out."""

import json
import signal
import sys
from dataclasses import replace

_MEMORY = 2 << 30


def main() -> None:
    from math_verify import LatexExtractionConfig, parse, verify

    def parsed(latex: str, units: bool) -> object:
        # LaTeX only: the library's reader of plain expressions evaluates what it is given.
        usual = LatexExtractionConfig().normalization_config
        config = [LatexExtractionConfig(normalization_config=replace(usual, units=units))]
        return parse(f"\\boxed{{{latex}}}", config, "no_fallback", "first_match", None)

    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    print("ready", flush=True)
    for line in sys.stdin:
        answer, reference, seconds = json.loads(line)
        if sys.platform != "win32":
            # CPU time, so that a busy machine changes no verdict. The signal ends the process.
            signal.setitimer(signal.ITIMER_PROF, seconds)
        same = verify(parsed(*reference), parsed(*answer), float_rounding=12, timeout_seconds=None)
        print(bool(same), flush=True)


if __name__ == "__main__":
    main()
