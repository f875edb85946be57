import pytest

from asc_index.errors import InputError
from asc_index.evaluation import read_dataset


@pytest.fixture
def folder(tmp_path):
    def fill(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return fill


LAYOUTS = [
    ("folders", {"Ann/1.jpg": "Ann", "Ann/2019/2.JPG": "Ann", "Bo/001_1.png": "Bo"}),
    ("folders", {"lfw/A_B/A_B_0001.jpg": "A_B", "lfw/C/C_0001.jpg": "C"}),
    ("lfw", {"dev/A_B/A_B_0001.jpg": "A_B", "train/C/C_0001.jpg": "C"}),
    ("lfw", {"Ann Lee_12.jpg": "Ann Lee", "Bo_0001.jpg": "Bo"}),
    ("casia", {"V5 (000-099)/000/000_0.bmp": "000", "V5 (100-199)/100/100_4.bmp": "100"}),
    ("casia", {"000_0.bmp": "000", "001_0.bmp": "001"}),
    ("cfp", {"008/frontal-01.jpg": "008", "009/profile-04.jpg": "009"}),
    ("cfp", {"Data/Images/001/frontal/01.jpg": "001", "Data/Images/002/profile/01.jpg": "002"}),
    ("feret", {"cd1/00001fa010_930831.tif": "00001", "cd2/00002fb010d_940128.tif": "00002"}),
    (
        "feret",
        {
            "dvd1/data/images/00001/00001_930831_fa_a.ppm": "00001",
            "dvd1/data/images/00001/00001_930831_fa_a.ppm.bz2": None,
            "dvd1/data/smaller/00001/00001_930831_fa_a.ppm.bz2": None,
            "dvd2/data/images/00740/00740_941201_hl.ppm.bz2": "00740",
            "dvd2/gray_feret_cd1/data/images/00001fa010_930831.tif.bz2": None,
        },
    ),
]


@pytest.mark.parametrize(("layout", "people"), LAYOUTS)
def test_usual_layouts_are_detected(folder, layout, people):
    dataset = read_dataset(folder(*people, "README.txt", "@eaDir/x/1.jpg", "._1.jpg"))
    assert dataset.layout == layout
    assert dict(zip(dataset.names, dataset.people, strict=True)) == {
        n: p for n, p in people.items() if p
    }
    assert bool(dataset.notes) == (None in people.values())


def test_deeper_folders_are_not_guessed_at(folder):
    top = folder("dev/Ann/1.jpg", "eval/Bo/1.jpg")
    with pytest.raises(InputError, match=r"'dev' or 'Ann'\? Give --layout"):
        read_dataset(top)
    assert read_dataset(top, layout="pubfig").people == ("Ann", "Bo")
    assert read_dataset(top, layout="folders").people == ("dev", "eval")


def test_caltech_takes_a_list_of_people(folder):
    top = folder("image_0001.jpg", "image_0002.jpg", "image_0003.jpg", "ImageData.mat")
    with pytest.raises(InputError, match=r"Caltech.*--labels"):
        read_dataset(top)
    (top / "caltech_labels.csv").write_text("1\n1\n")
    with pytest.raises(InputError, match="lists 2 people for 3 photos"):
        read_dataset(top)
    (top / "caltech_labels.csv").write_text("1\n1\n2\n")
    assert read_dataset(top).people == ("1", "1", "2")


def test_labels_choose_the_photos_whatever_their_order(folder):
    top = folder("x/10.jpg", "x/2.jpg", "x/3.jpg", "y/2.jpg")
    (top / "who.csv").write_text("Name;File\nAnn;x\\10.jpg\nBo;y/2.jpg\nann;x/2.jpg\n")
    dataset = read_dataset(top, top / "who.csv")
    assert (dataset.names, dataset.people) == (
        ("x/2.jpg", "x/10.jpg", "y/2.jpg"),
        ("Ann", "Ann", "Bo"),
    )
    assert "x/3.jpg" in dataset.notes[0] and not dataset.is_whole_folder


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.jpg,Ann\ngone.jpg,Bo", r"not in .*: gone.jpg \(line 3\)"),
        ("a.jpg,Ann\na.jpg,Bo", "line 3: a.jpg is 'Bo' here and 'Ann' above"),
        ("a.jpg,Ann\nb.jpg,Ann", "two people or more"),
    ],
)
def test_labels_that_would_change_a_figure_are_refused(folder, rows, cause):
    top = folder("a.jpg", "b.jpg")
    (top / "who.csv").write_text("path,person\n" + rows)
    with pytest.raises(InputError, match=cause):
        read_dataset(top, top / "who.csv")


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ((), "holds no photos"),
        (("IMG_0001.jpg", "DSC_0001.jpg"), "nothing says who is in each photo"),
    ],
)
def test_folders_that_name_no_one_are_refused(folder, names, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(folder(*names))


def test_queries_are_the_first_photos_of_people_with_enough(folder):
    dataset = read_dataset(
        folder("a/1.jpg", "a/10.jpg", "a/2.jpg", "b/1.jpg", "b/2.jpg", "c/1.jpg")
    )
    assert [dataset.names[q] for q in dataset.queries(3, 2)] == ["a/1.jpg", "a/2.jpg"]
    assert len(dataset.queries()) == 5
    assert dataset.too_few_note(2, "stay") == ["People with only one photo stay: c"]
    with pytest.raises(InputError, match="no person has 4 photos or more"):
        dataset.queries(4)
    with pytest.raises(InputError, match="2 or more"):
        dataset.queries(1)


def test_the_dev_protocol_has_370_queries(shared_data):
    dataset = read_dataset(shared_data / "lfw" / "dev")
    numbers = [int(dataset.names[query][-8:-4]) for query in dataset.queries(10, 10)]
    assert (len(dataset.names), numbers) == (3672, list(range(1, 11)) * 37)
