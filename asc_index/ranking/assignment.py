"""Which face of a picture has which name."""

from typing import NamedTuple

import numpy as np

from asc_index.ranking.gallery import unit
from asc_index.ranking.kinship import Kinship

_PASSES, _ROUNDS = 12, 12
_LISTED_ODDS = 20.0  # that a photo's one face is its one name's, if nothing else is known
_NEW_LOOK = 2.0  # a name with so many faces is as likely as not to come in a new cluster next
_LOOSE = 0.1  # the least share of anyone's faces that join none of their clusters
_WRONG_CLUSTER = 0.02  # the share of faces that a cluster holds by mistake
_LOOKS_WEIGHT = 0.7  # the clusters have used the same evidence
_CLEAR_LEAD = 2  # photos; or one in which it is known
_PAIRS_AT_ONCE = 1 << 16


def share_out(odds: np.ndarray, faces: np.ndarray, names: np.ndarray, twice: float) -> np.ndarray:
    """The chance of each pair of a face and a name, from its odds against the face having none.

    A face has one name at most. A name that another face has taken keeps the share `twice` of its
    odds. With none of that, it is belief propagation on a matching.
    """

    def others(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
        return np.asarray(np.bincount(owners, values)[owners] - values).clip(min=0)

    offers = odds
    for _ in range(_PASSES):
        claims = odds / (1 + others(offers, faces))
        offers = odds * (twice + (1 - twice) / (1 + others(claims, names)))
    return np.asarray(offers / (1 + offers + others(offers, faces)))


class Options(NamedTuple):
    """Each face of a photo, paired with each name that the photo lists."""

    faces: np.ndarray
    names: np.ndarray
    mentions: np.ndarray  # one number for each name in each photo
    is_known: np.ndarray  # the user has confirmed this pair
    is_alone: np.ndarray  # its photo has no other face and no other name


def naming_chances(
    options: Options, vectors: np.ndarray, clusters: np.ndarray, kinship: Kinship
) -> np.ndarray:
    """The chance of each option, given each face's vector and cluster.

    No photo says which face is meant, but a name keeps turning up with the same person. So the
    names start shared evenly among each photo's faces. Then, in rounds, each photo is decided
    again by what the others say: which clusters a name goes with, and what it looks like.
    """
    faces, names, mentions, is_known, is_alone = options
    views, own = kinship.view(vectors), clusters[faces]
    cells = np.unique(own * (names.max() + 1) + names, return_inverse=True)[1]
    sizes = np.bincount(clusters)[own] - 1  # without the face itself, as all that follows
    shares = (sizes + 1) / (len(clusters) + _NEW_LOOK)
    is_anothers = np.bincount(own, is_known)[own] > np.bincount(cells, is_known)[cells]
    odds = np.full(len(faces), _LISTED_ODDS)
    for _ in range(_ROUNDS):
        chances = np.where(is_known, 1, share_out(odds, faces, mentions, 0))
        in_cluster = (np.bincount(cells, chances)[cells] - chances).clip(min=0)
        in_all = (np.bincount(names, chances)[names] - chances).clip(min=0)
        named = np.bincount(own, chances)[own] - np.bincount(faces, chances)[faces]
        unclaimed = 1 - (named - in_cluster) / (sizes + _WRONG_CLUSTER) * (1 - _WRONG_CLUSTER)
        unclaimed[is_anothers] = _WRONG_CLUSTER
        looks = _likeness(views, faces, names, chances) - kinship.cosine_at(-1, 0)
        trust = (1 - _LOOSE) * in_all / (in_all + _NEW_LOOK)
        support = trust * in_cluster / (shares * in_all + 1e-9) + 1 - trust
        support *= np.exp(_LOOKS_WEIGHT * trust * kinship.start[0] * looks)
        # A lone name is its face's however unlike that is, unless the face is someone else's.
        odds = _LISTED_ODDS * unclaimed * np.where(is_alone, np.maximum(support, 1), support)
    return np.where(is_known, 1, share_out(odds, faces, mentions, 0))


def are_told_apart(options: Options, clusters: np.ndarray) -> np.ndarray:
    """Whether each option's name goes with its face's cluster clearly more than any other does.

    Where two names nearly always come together, one odd photo could decide, and swap them all.
    """
    own = clusters[options.faces]
    cells, places = np.unique(np.column_stack([own, options.names]), axis=0, return_inverse=True)
    counts = np.bincount(places.ravel(), 1 + _CLEAR_LEAD * (options.is_known | options.is_alone))
    order = np.lexsort((-counts, cells[:, 0]))
    owners, ranked = cells[order, 0], counts[order]
    is_first = np.r_[True, owners[1:] != owners[:-1]]
    seconds = np.r_[np.where(is_first[1:], 0, ranked[1:]), 0]
    is_clear = np.empty(len(cells), bool)
    is_clear[order] = is_first & (ranked - seconds >= _CLEAR_LEAD)
    return np.asarray(is_clear[places.ravel()])


def _likeness(
    views: np.ndarray, faces: np.ndarray, names: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    """The cosine of each option's face with the mean of the name's other faces."""
    from scipy.sparse import csr_array

    sums = csr_array((chances, (names, faces)), (names.max() + 1, len(views))) @ views
    cosines = np.empty(len(faces))
    for start in range(0, len(faces), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        own = views[faces[part]]
        others = sums[names[part]] - chances[part, np.newaxis] * own
        cosines[part] = np.einsum("ij,ij->i", own, unit(others))
    return cosines
