"""The groups of statues, paintings and animals, which start hidden.

Nothing is stored of that. So it follows every regrouping, undo, correction and upgrade by itself.
"""

from collections import Counter

import numpy as np

from asc_index.attributes.names import NONHUMAN_ATTRIBUTES
from asc_index.collection.catalog.records import attribute_key, key_number, number_key
from asc_index.collection.catalog.tables import Tables


def nonhuman_faces(tables: Tables) -> np.ndarray:
    """The live faces that are more likely a statue's, a painting's or an animal's than not."""
    flagged = map(tables.transaction.ids_with, _attributes(tables))
    return np.unique(np.concatenate([np.empty(0, np.int64), *flagged]))


def _attributes(tables: Tables) -> list[str]:
    """What the user taught under such a name may mean something else."""
    names = (name for name in NONHUMAN_ATTRIBUTES if name in tables.transaction.attribute_names)
    return [name for name in names if attribute_key(name) not in tables.taught]


def nonhuman_groups(tables: Tables) -> set[int]:
    """The unnamed groups whose live faces are mostly no living person's, by count and by chance."""
    rows, names = tables.transaction, _attributes(tables)
    counts = Counter(tag.person for _, tag in tables.tags.among(nonhuman_faces(tables).tolist()))
    not_live = len(tables.shelved)

    def is_nonhuman(person: int, count: int) -> bool:
        entry = tables.people[person]
        if entry.name or 2 * count < entry.faces - not_live:
            return False
        faces = np.array([key_number(key) for key in tables.members.keys(number_key(person))])
        chances = rows.probabilities(faces[rows.contains(faces)], names).max(axis=1)
        return 2 * count >= len(chances) and bool(chances.mean() > 0.5)

    return {n for n, count in counts.items() if n is not None and is_nonhuman(n, count)}
