import pytest

from asc_index.modelstore.cache import cache_folder
from asc_index.pipeline.models import models_folder
from asc_index.words.files import FILES

_USERS_FOLDERS = models_folder(None), cache_folder()  # read before the tests hide them


@pytest.fixture(scope="session")
def siglip():
    """The folder that holds SigLIP."""
    for folder in filter(None, _USERS_FOLDERS):
        if all(file.locate(folder) for file in FILES):
            return folder
    pytest.skip("needs 'asc-index models fetch --words'")
