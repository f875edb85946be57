"""What a `paper` query makes of attributes: segment weights, agreement and the signature."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from asc_index.attributes.weights import attribute_scores, dynamic_weights
from asc_index.pipeline.paper_settings import PaperSettings

# What a preference of weight 1 adds to the score of a face that surely has the attribute. It
# reorders one person's photos, and seldom lifts a stranger above them.
_PREFERENCE_STEP = 0.004


class QueryWeights(NamedTuple):
    segments: np.ndarray  # (segments,): how much a shared codeword of each counts
    attributes: dict[str, float]  # times a face's 2p - 1, added to its score
    signature: dict[str, bool]  # the bits that the threshold T counts


def weigh_query(
    paper: PaperSettings,
    names: Sequence[str],
    probabilities: np.ndarray | None,
    prefer: Mapping[str, float],
) -> QueryWeights:
    """Weigh a query by its example's probabilities, one for each of `names`.

    An attribute in `prefer` takes the user's side, +1 or -1, in place of the example's own score.
    """
    own = np.zeros(len(names)) if probabilities is None else attribute_scores(probabilities)
    scores = dict(zip(names, own.tolist(), strict=True))
    chosen = {name: float(np.sign(weight)) for name, weight in prefer.items() if name in scores}
    scores |= chosen
    compared = (*paper.compared_attributes(names), *chosen)
    signature = {name: scores[name] > 0 for name in compared if scores[name] != 0}
    attributes = {name: _PREFERENCE_STEP * weight for name, weight in prefer.items()}
    if paper.coder != "mascdl" or probabilities is None:
        return QueryWeights(np.ones(paper.segments), attributes, signature)

    weighed = tuple(dict.fromkeys(compared + paper.partition))
    dynamic = dynamic_weights([scores[name] for name in weighed], paper.lower, paper.upper)
    weights = dict(zip(weighed, dynamic.tolist(), strict=True))
    for name in signature:
        agreement = paper.beta * weights[name] * scores[name]
        attributes[name] = attributes.get(name, 0) + agreement
    # With a lower bound of 0, the only segment could weigh nothing.
    segments = np.array([weights[name] for name in paper.partition]).clip(min=1e-6)
    return QueryWeights(segments, attributes, signature)
