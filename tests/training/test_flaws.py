import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from asc_index import InputError, Settings, describe
from asc_index.attributes.convnet import forward
from asc_index.training.convnet import gradients, initial_parameters
from asc_index.training.flaws import train_flaws

CROPPED = Settings("lop", cropped=True)


def test_the_networks_gradients_are_the_slopes_of_its_loss():
    rng = np.random.default_rng(0)
    parameters = [each.astype(float) for each in initial_parameters(rng)]
    pictures, targets = rng.normal(size=(3, 40, 64)), np.array([1, 0, 1])

    def loss(place, step):
        logits = forward(
            [each + step if n == place else each for n, each in enumerate(parameters)], pictures
        )
        return (np.logaddexp(0, logits) - targets * logits).mean()

    for place, slope in enumerate(gradients(parameters, pictures, targets)):
        step = 1e-7 * rng.normal(size=slope.shape)
        rise = (loss(place, step) - loss(place, -step)) / 2
        assert rise == pytest.approx((slope * step).sum(), rel=1e-3)


def striped(picture):
    """It stands for shut eyes here, as the bundled model would never take it for them."""
    pen = ImageDraw.Draw(picture := picture.copy())
    for x in range(0, picture.width, 6):
        pen.line((x, 44, x, 56), 255, 2)
    return picture


def test_both_are_learned_from_a_table(orl_faces, tmp_path):
    kinds = {
        ",0": lambda picture: picture,
        "0,": striped,
        "1,1": lambda picture: picture.filter(ImageFilter.GaussianBlur(2.5)),
    }
    *taught, unseen = (Image.open(paths[0]) for paths in list(orl_faces.values())[:17])
    (photos := tmp_path / "photos").mkdir()
    rows = ["path,eyes_open,blurry"]
    for number, picture in enumerate(taught):
        for kind, (cells, change) in enumerate(kinds.items()):
            change(picture).save(photos / (name := f"{number}-{kind}.png"))
            rows.append(f"{name},{cells}")
    (table := tmp_path / "table.csv").write_text("\n".join(rows))
    path, scores = train_flaws(table, [photos], tmp_path / "models", CROPPED, steps=60)
    assert [each.f1 > 0.8 for each in scores] == [True, True]
    faces = (
        describe(each(unseen), settings=CROPPED, models=path.parent) for each in kinds.values()
    )
    told = [(x.attributes["eyes_open"] < 0.5, x.attributes["blurry"] > 0.5) for (x,) in faces]
    assert told == [(False, False), (True, False), (False, True)]

    table.write_text("\n".join(rows[:9]))
    with pytest.raises(InputError, match="needs 10 faces with eyes_open"):
        train_flaws(table, [photos], tmp_path / "models", CROPPED, steps=1)
