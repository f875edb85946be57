import shutil

import pytest


@pytest.fixture(scope="module")
def album(orl_faces, tmp_path_factory):
    """Four photos each of six people, a folder a person."""
    folder = tmp_path_factory.mktemp("album").resolve()
    for person in [name for name, paths in orl_faces.items() if len(paths) >= 5][:6]:
        (folder / person).mkdir()
        for path in orl_faces[person][:4]:
            shutil.copy(path, folder / person)
    return folder
