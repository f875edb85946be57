"""A `paper` query: the weights of its codewords and attributes, and its signature."""

from collections.abc import Mapping, Sequence

import numpy as np

from asc_index.attributes.weights import attribute_scores, dynamic_weights
from asc_index.engine import CodewordQuery
from asc_index.pipeline.paper_settings import PaperSettings

# What a preference of weight 1 adds to the score of a face that surely has the attribute. It
# reorders one person's photos, and seldom lifts a stranger above them.
_PREFERENCE_STEP = 0.004


def weigh_query(
    paper: PaperSettings,
    names: Sequence[str],
    codewords: Sequence[np.ndarray],
    probabilities: np.ndarray | None,
    prefer: Mapping[str, float],
) -> tuple[CodewordQuery, dict[str, float]]:
    """The examples' codewords with weights that sum to 1, and each attribute's weight.

    The examples have one of the `probabilities` for each of `names`. A face scores the weights of
    the codewords that it shares, plus each attribute's weight times its own 2p - 1.
    An attribute in `prefer` takes the user's side, +1 or -1, in place of the example's own score.
    """
    own = np.zeros(len(names)) if probabilities is None else attribute_scores(probabilities)
    scores = dict(zip(names, own.tolist(), strict=True))
    chosen = {name: float(np.sign(weight)) for name, weight in prefer.items() if name in scores}
    scores |= chosen
    compared = (*paper.compared_attributes(names), *chosen)
    signature = {name: scores[name] > 0 for name in compared if scores[name] != 0}
    attributes = {name: _PREFERENCE_STEP * weight for name, weight in prefer.items()}
    segments = np.ones(paper.segments)
    if paper.coder == "mascdl" and probabilities is not None:
        weighed = tuple(dict.fromkeys(compared + paper.partition))
        dynamic = dynamic_weights([scores[name] for name in weighed], paper.lower, paper.upper)
        weights = dict(zip(weighed, dynamic.tolist(), strict=True))
        for name in signature:
            attributes[name] = attributes.get(name, 0) + paper.beta * weights[name] * scores[name]
        # With a lower bound of 0, the only segment could weigh nothing.
        segments = np.array([weights[name] for name in paper.partition]).clip(min=1e-6)
    words, repeats = np.unique(np.concatenate(codewords), return_counts=True)
    worth = repeats * segments[words // paper.atoms % paper.segments]
    shares = (worth / worth.sum()).astype(np.float32)
    return CodewordQuery(words, shares, signature, paper.threshold), attributes
