"""What decides the `sface` preset's vectors, besides its trained files."""

from asc_index.modelstore.fetched import FetchedFile

YUNET = FetchedFile(
    "yunet_n_dynamic.onnx",
    322_906,
    "104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12",
    "https://github.com/ShiqiYu/libfacedetection.train/raw/"
    "0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/yunet_n_dynamic.onnx",
)
SFACE = FetchedFile(
    "face_recognition_sface_2021dec_int8bq.onnx",
    10_667_852,
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    "https://huggingface.co/opencv/face_recognition_sface/resolve/"
    "3d7082438a6e4551e840c9b2bb60b71e8da4b524/face_recognition_sface_2021dec_int8bq.onnx",
)

SIDE = 112  # of an aligned face

RECIPE = {
    "detector": YUNET.sha256,
    "network": SFACE.sha256,
    "graph": 1,  # the arithmetic of `graph.py`
    "reach": 8,  # of the int8 ranges, in deviations
    "zero": 100,
    "lengths": (4, 14),  # of a raw vector at quality 0 and 1; sharp frontal faces have 12 to 13
    "mirrored_from": 48,  # pixels: a smaller face gains too little from a second look, mirrored
}
