"""A query in whole numbers, whose products with stored rows are the same on every machine."""

import numpy as np


def whole_query(query: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The query in int16, padded as rows are; what brings that to length 1; and the slack.

    The slack is the most that a row's fine plane can add to its product with the query, or take
    away. The kernels compile this function, and a plain scan runs it as it is.
    """
    values = query.astype(np.float64)
    largest, magnitude = np.abs(values).max(), np.abs(values).sum()
    gain = min(32767 / largest, 1.6e7 / magnitude)  # 128 times the second still fits 32 bits
    rounded = np.rint(values * gain)
    whole = np.zeros((len(query) + 31) // 32 * 32, np.int16)
    whole[: len(query)] = rounded
    return whole, 1 / np.sqrt((rounded * rounded).sum()), 128 * (magnitude * gain + len(whole))
