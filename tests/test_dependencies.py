"""The engine's declared dependencies. `make smoke-lowest` tests their lower bounds."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.commands import REPOSITORY_ROOT

PROJECT = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def list_imported_packages():
    modules = set()
    for path in (REPOSITORY_ROOT / "core").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    return {name.partition(".")[0] for name in modules} - {"mural_core", *sys.stdlib_module_names}


def test_every_imported_library_is_declared_with_a_lower_bound():
    lines = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["cluster"]
    declared = {canonicalize_name(Requirement(line).name) for line in lines if ">=" in line}
    distributions = packages_distributions()
    assert not {
        package
        for package in list_imported_packages()
        if declared.isdisjoint(map(canonicalize_name, distributions.get(package, [package])))
    }
