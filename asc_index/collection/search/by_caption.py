"""The photos whose title, caption or keywords hold some words, whatever their case and accents."""

import re
from collections import defaultdict

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.names import plain_name
from asc_index.collection.catalog.numbers import photo_number
from asc_index.collection.search.hits import FaceLookup

# Of a script that sets its words apart, which Thai, Chinese and their neighbours do not.
_LETTER = r"[^\W_\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ud7af]"


def photos_captioned(catalog: Catalog, lookup: FaceLookup, words: str) -> np.ndarray:
    """The numbers of those that have each word, whole, in any of their copies."""
    captions = lookup.remembered("captions", lambda: _plain_captions(catalog))
    for word in plain_name(words).split():
        before = f"(?<!{_LETTER})" if re.match(_LETTER, word) else ""
        after = f"(?!{_LETTER})" if re.match(_LETTER, word[-1]) else ""
        whole = re.compile(before + re.escape(word) + after)
        captions = captions[[word in text and bool(whole.search(text)) for text in captions[:, 1]]]
    return captions[:, 0].astype(np.int64)


def count_unread(catalog: Catalog, lookup: FaceLookup) -> int:
    return int(lookup.remembered("unread captions", lambda: np.array(catalog.unread_captions())))


def _plain_captions(catalog: Catalog) -> np.ndarray:
    texts: defaultdict[int, str] = defaultdict(str)
    for photo, caption in catalog.captions():
        texts[photo_number(photo)] += f" {plain_name(caption)}"
    return np.array(list(texts.items()), object).reshape(-1, 2)
