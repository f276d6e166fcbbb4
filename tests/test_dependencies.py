"""Each package that is imported is declared, so that none comes only with another."""

import ast
import re
import sys
import tomllib

import pytest

from tests.support.files import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PACKAGES = {
    "PIL": "pillow",
    "google.auth": "google-auth",
    "google.genai": "google-genai",
    "google.protobuf": "protobuf",
    "markdown_it": "markdown-it-py",
    "opentelemetry": "opentelemetry-api",
    "opentelemetry.exporter.otlp.proto.common": "opentelemetry-exporter-otlp-proto-common",
    "opentelemetry.exporter.otlp.proto.http": "opentelemetry-exporter-otlp-proto-http",
    "opentelemetry.sdk": "opentelemetry-sdk",
    "yaml": "pyyaml",
}
"""Those whose names are not their modules'."""
OWN = {"judge", "tests", "benchmarks"}
LOADED_BY_PYTEST = {ROOT / "judge/pytest_plugin.py", ROOT / "judge/assertions.py"}


def declared(*, with_dev):
    extras = PROJECT["optional-dependencies"]
    lists = [PROJECT["dependencies"], *(extras[n] for n in extras if with_dev or n != "dev")]
    return {re.match(r"[\w.-]+", each)[0].lower() for names in lists for each in names}


def modules_in(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def package_of(module):
    known = [name for name in PACKAGES if f"{module}.".startswith(f"{name}.")]
    return PACKAGES[max(known, key=len)] if known else module.partition(".")[0].replace("_", "-")


@pytest.mark.parametrize("folder", ["judge", "tests"])
def test_every_imported_package_is_declared(folder):
    imported = {
        package_of(module): path.relative_to(ROOT).as_posix()
        for path in (ROOT / folder).rglob("*.py")
        if path not in LOADED_BY_PYTEST
        for module in modules_in(path)
        if module.partition(".")[0] not in OWN | sys.stdlib_module_names
    }
    assert "numpy" in imported
    known = declared(with_dev=folder == "tests")
    assert {name: path for name, path in imported.items() if name not in known} == {}
