"""Photoshop files. Pillow reads only those of 8 bits a sample."""

import os
import struct

import numpy as np

from asc_index.imaging.decoders import single_picture
from asc_index.imaging.page import StoredPicture
from asc_index.imaging.raster import Raster
from asc_index.imaging.source import Opener

_MODES = {1: "L", 3: "RGB", 4: "CMYK", 8: "L", 9: "LAB"}  # 8 is duotone, which is stored as grey


def psd_picture(opener: Opener) -> StoredPicture:
    """The flattened picture, which already has white behind what is transparent."""
    with opener() as file:
        channels, height, width, bits, colour = struct.unpack(">12xHIIHH", file.read(26))
        if bits != 16 or colour not in _MODES:
            return single_picture(opener, "PSD")
        for _ in ("colour table", "resources", "layers"):
            start = file.seek(int.from_bytes(file.read(4)), os.SEEK_CUR)
    mode = _MODES[colour]
    size = 2 * len(mode) * height * width

    def decode(reduction: int) -> Raster:
        from imagecodecs import packbits_decode

        with opener() as file:
            file.seek(start)
            if (packing := int.from_bytes(file.read(2))) == 1:
                row_lengths = np.frombuffer(file.read(2 * channels * height), ">u2")
                data = packbits_decode(file.read(row_lengths[: len(mode) * height].sum()), out=size)
            else:
                data = file.read(size if packing == 0 else 0)
        samples = np.moveaxis(np.frombuffer(data, ">u2").reshape(len(mode), height, width), 0, 2)
        if mode == "LAB":
            high_bytes = samples[..., None].view(np.uint8)[..., 0]
            return Raster(high_bytes ^ np.array([0, 128, 128], np.uint8), mode)  # a and b, signed
        return Raster(~samples if mode == "CMYK" else samples, mode)

    return StoredPicture((width, height), 1, {1: 2 * size}, decode)
