"""The languages other than Python in which a program can be run. A new one is an entry here."""

import glob
import os
import shutil
import subprocess
from typing import NamedTuple

from judge.errors import RequestRejected


class Language(NamedTuple):
    title: str
    file: str
    steps: tuple[str, ...]
    """Commands. The last runs the program, and any before it compile."""
    trial: str
    """A program that passes if the toolchain has all that the benchmark's tests use."""
    packages: str
    """Debian's, for the message that says what is missing."""


LANGUAGES = {
    "js": Language("JavaScript", "main.js", ("node main.js",), "require('node:assert')", "nodejs"),
    "cpp": Language(
        "C++",
        "main.cpp",
        ("g++ -std=c++17 main.cpp -o main", "./main"),
        "#include <cassert>\nint main() { assert(1); }",
        "g++",
    ),
    "java": Language(
        "Java",
        "Problem.java",
        (
            "javac -J-XX:+UseSerialGC -J-XX:TieredStopAtLevel=1 -encoding UTF8 Problem.java",
            "java -ea -XX:+UseSerialGC Problem",
        ),
        "import org.javatuples.*; class Problem { public static void main(String[] a) {} }",
        "default-jdk-headless libjavatuples-java",
    ),
    "rs": Language(
        "Rust", "main.rs", ("rustc -A warnings main.rs -o main", "./main"), "fn main() {}", "rustc"
    ),
    "sh": Language(
        "Bash",
        "main.sh",
        ("bash main.sh",),
        "set -o pipefail; echo 1 | awk 1 | bc | sed 1d",
        "bc gawk",
    ),
    "pl": Language("Perl", "main.pl", ("perl main.pl",), "use Test::Deep;", "libtest-deep-perl"),
}

_SYSTEM = """
    /bin /usr/bin /usr/lib /usr/lib64 /lib /lib64 /usr/libexec /usr/include /usr/share/java
    /usr/share/perl* /usr/share/nodejs /etc/alternatives /etc/java* /etc/ld.so.cache
"""
_JAVATUPLES = "/usr/share/java/javatuples.jar"


class Toolchain(NamedTuple):
    steps: list[list[str]]
    """With each program's whole path."""
    readable: list[str]
    variables: dict[str, str]
    version: str


def lacking(language: Language, why: str) -> RequestRejected:
    return RequestRejected(
        f"{language.title} cannot be run on this machine, so no answer was scored ({why}). "
        f"On Debian or Ubuntu: apt-get install {language.packages}"
    )


def find_toolchain(language: Language) -> Toolchain:
    """Raises RequestRejected if a program is missing."""
    steps = [step.split() for step in language.steps]
    readable = [path for pattern in _SYSTEM.split() for path in glob.glob(pattern)]
    try:
        for step in steps:
            if not step[0].startswith("./"):
                step[0] = _located(step[0])
                readable += _installation(step[0])
        version = _output(steps[0][0], "--version").strip().partition("\n")[0]
    except (OSError, subprocess.SubprocessError) as error:
        raise lacking(language, str(error)) from None
    jars = [*os.environ.get("CLASSPATH", "").split(os.pathsep), _JAVATUPLES]
    jars = [os.path.realpath(jar) for jar in jars if "javatuples" in jar and os.path.isfile(jar)]
    variables = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "CLASSPATH": ":".join([".", *jars])}
    return Toolchain(steps, list(dict.fromkeys([*readable, *jars])), variables, version)


def _located(program: str) -> str:
    if not (path := shutil.which(program)):
        raise FileNotFoundError(f"{program} is not installed")
    if program == "rustc":  # rustup's stand-in would need the user's home folder
        path = os.path.join(_output(path, "--print", "sysroot").strip(), "bin", program)
    return os.path.realpath(path)


def _installation(program: str) -> list[str]:
    """The program and the libraries beside it, but not all of its prefix, which may be a home."""
    prefix = os.path.dirname(os.path.dirname(program))
    if program.startswith(("/usr/bin/", "/usr/lib/", "/bin/")):
        return []
    folders = (os.path.join(prefix, name) for name in ("lib", "libexec", "include", "conf"))
    return [program, *filter(os.path.isdir, folders)]


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
