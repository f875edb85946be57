"""Each table has its owners, and each class name one meaning. docs/architecture.md says why."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import asc_index
from asc_index import Index
from asc_index.collection.catalog.typed_table import StoredTable

SOURCE = Path(asc_index.__file__).parent
WRITERS = {
    "lifecycle": "photos faces crops appearance shelved shelved_words overviews unplaced removed",
    "annotations": "people named groups hidden tags members rejections unsorted joined marks "
    "taught phrases adjustments history undone diffs heirs retracted",
    "indexing": "models",
    "sharing lifecycle": "shares",
    "indexing lifecycle": "roots files copies",
    "annotations indexing lifecycle": "meta",
}
OWNERS = {table: set(who.split()) for who, tables in WRITERS.items() for table in tables.split()}
READERS = {"annotations", "indexing", "lifecycle"}  # of any table; another reads only its own


def modules():
    return (
        (path.relative_to(SOURCE), ast.parse(path.read_text())) for path in SOURCE.rglob("*.py")
    )


def table_of(node):
    """The table in `catalog.faces`, `self._catalog.faces` or `Catalog(writer).faces`."""
    if isinstance(node, ast.Attribute) and node.attr in OWNERS:
        return re.search(r"catalog$|^Catalog\(", ast.unparse(node.value)) and node.attr


def trespasses(package, tree):
    for node in ast.walk(tree):
        is_set = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
        is_deleted = isinstance(node, ast.Attribute) and node.attr in ("discard", "clear")
        if (
            (is_set or is_deleted)
            and (table := table_of(node.value))
            and package not in OWNERS[table]
        ):
            yield f"line {node.lineno} changes {table}"
        if (table := table_of(node)) and package not in READERS | OWNERS[table]:
            yield f"line {node.lineno} touches {table}"


def test_every_table_has_owners(tmp_path):
    with Index.create(tmp_path / "faces.asc", "lop") as index, index.catalog() as catalog:
        tables = {name for name, each in vars(catalog).items() if isinstance(each, StoredTable)}
    assert tables == OWNERS.keys()


def test_only_the_catalogue_and_the_owners_touch_the_tables():
    found = [
        f"{path}: {trespass}"
        for path, tree in modules()
        if path.parts[:2] != ("collection", "catalog")
        for trespass in trespasses(path.parent.name, tree)
    ]
    assert found == []
    for package, code in (
        ("search", "catalog.faces[1]"),
        ("indexing", "self._catalog.tags[1] = 2"),
    ):
        assert list(trespasses(package, ast.parse(code)))


def test_no_two_public_classes_share_a_name():
    homes = defaultdict(list)
    for path, tree in modules():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(str(path))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
