import pytest
from PIL import Image, ImageFilter, ImageOps

from asc_index import InputError, Settings, describe
from asc_index.training import nonhuman_examples
from asc_index.training.nonhuman import train_nonhuman

CROPPED = Settings("lop", cropped=True)
KINDS = {
    "0,0": lambda picture: picture,
    "1,0": ImageOps.invert,
    "0,1": lambda picture: picture.filter(ImageFilter.CONTOUR),
}


def test_the_two_kinds_are_learned_from_a_table_that_lists_only_them(
    orl_faces, tmp_path, monkeypatch
):
    monkeypatch.setattr(nonhuman_examples, "_POSES", 2)
    *taught, unseen = (Image.open(paths[0]) for paths in list(orl_faces.values())[:21])
    (photos := tmp_path / "photos").mkdir()
    rows = ["path,animal,artwork"]
    for number, picture in enumerate(taught):
        for cells, change in KINDS.items():
            change(picture).save(photos / (name := f"{number}-{cells.replace(',', '')}.png"))
            rows += [f"{name},{cells}"] * ("1" in cells)
    (table := tmp_path / "table.csv").write_text("\n".join(rows))
    path, scores = train_nonhuman(table, [photos], tmp_path / "models", CROPPED)
    assert [(each.faces, each.recall > 0.8) for each in scores] == [(20, True)] * 2
    for cells, change in KINDS.items():
        (face,) = describe(change(unseen), settings=CROPPED, models=path.parent)
        assert f"{face.attributes['animal'] > 0.5:d},{face.attributes['artwork'] > 0.5:d}" == cells

    table.write_text("\n".join(rows[:5]))
    with pytest.raises(InputError, match="found in 2 of the photos that are animal"):
        train_nonhuman(table, [photos], tmp_path / "models", CROPPED)
    with pytest.raises(InputError, match="paper preset has no classifiers"):
        train_nonhuman(table, [photos], tmp_path / "models", Settings("paper"))
