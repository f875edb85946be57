import pytest

from asc_index import Index


@pytest.fixture(scope="package")
def gallery(tmp_path_factory, portraits, new_runner):
    with Index.create(tmp_path_factory.mktemp("gallery") / "faces.asc", "lop") as index:
        index.add(portraits["pair.jpg"].parent, runner=new_runner())
        yield index
