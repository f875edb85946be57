import pytest

from asc_index.words.files import FILES


@pytest.fixture(scope="session")
def siglip(fetched):
    """The folder that holds SigLIP."""
    return fetched(FILES, "asc-index models fetch --words")
