"""What decides the `resnet` preset's vectors, besides its trained files."""

from asc_index.modelstore.fetched import FetchedFile

NETWORK = FetchedFile(
    "dlib_face_recognition_resnet_model_v1.dat",
    22_466_066,
    "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
    "https://github.com/davisking/dlib-models/raw/2a61575dd45d818271c085ff8cd747613a48f20d/"
    "dlib_face_recognition_resnet_model_v1.dat.bz2",
)

# The lowest and highest output of each layer, from the input up, for int8 quantisation.
# `scripts/network_ranges.py` measured them on faces of LFW's training people.
RANGES = (
    (0, 8.8),
    (0, 8.58),
    (-9.18, 6.83),
    (0, 10.2),
    (0, 6.9),
    (-9.74, 10.9),
    (0, 14.3),
    (0, 7.81),
    (-9.99, 12.5),
    (0, 20.6),
    (0, 7.94),
    (-5.4, 8.27),
    (0, 13.2),
    (0, 6.8),
    (-5.32, 7.73),
    (0, 13.8),
    (0, 5.48),
    (-6.18, 8.32),
    (0, 17.7),
    (0, 6.21),
    (-6.17, 7.22),
    (0, 17.7),
    (0, 6.02),
    (-4.32, 7.15),
    (0, 8.71),
    (0, 4.4),
    (-4.48, 4.93),
    (0, 8.63),
    (0, 5.3),
    (-5.71, 5.69),
    (0, 8.89),
    (0, 6.2),
    (-5.83, 13.8),
    (0, 13.8),
    (0, 4.84),
    (-7.05, 4.08),
    (0, 11.1),
    (0, 3.31),
    (-3.02, 2.64),
    (0, 10.1),
    (0, 7.1),
    (-3.07, 2.41),
    (0, 5.09),
)

# Indexes of format 1 rely on these very values: a better recipe is a new constant.
FIRST_RECIPE = {
    "network": NETWORK.sha256,
    "graph": 2,  # the layout of `graph.py`
    "ranges": RANGES,
    "unmirrored_above": 0.998,  # a detector's confidence, which half of the training faces pass
}
