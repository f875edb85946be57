"""The scripts are too slow to run here, but they must not fall behind the package's names."""

import ast
import importlib
from pathlib import Path

import pytest

SCRIPTS = {path.stem: path for path in (Path(__file__).parents[1] / "scripts").glob("*.py")}


@pytest.mark.parametrize("script", sorted(SCRIPTS))
def test_what_a_script_imports_from_the_package_exists(script):
    for node in ast.walk(ast.parse(SCRIPTS[script].read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "asc_index":
            module = importlib.import_module(node.module)
            for name in (each.name for each in node.names):
                assert hasattr(module, name) or importlib.import_module(f"{node.module}.{name}")
