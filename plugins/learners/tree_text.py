"""Rewriting LightGBM's model text so that it is safe to parse.

LightGBM aborts the process, or loops for ever, on damaged text. So it is only ever given text
written here, from numbers that were checked. What prediction does not need is left out, which
also drops each covariate's least and greatest training value.
"""

import math
from collections.abc import Sequence

_SPLIT_FIELDS = ("split_feature", "left_child", "right_child")


def safe_tree_text(text: str, inputs: int) -> str:
    """The trees in `text`, as a model of raw scores that reads `inputs` columns.

    Raises `ValueError` unless every tree is whole and reads only those columns.
    """
    body, end, _ = text.partition("\nend of trees")
    blocks = body.split("\nTree=")[1:]
    if not (end and blocks):
        raise ValueError("the trees are cut short")
    header = {
        "version": "v4",
        "num_class": 1,
        "num_tree_per_iteration": 1,
        "label_index": 0,
        "max_feature_idx": inputs - 1,
        "feature_names": " ".join(f"x{column}" for column in range(inputs)),
        "feature_infos": " ".join(["none"] * inputs),
    }
    trees = (f"Tree={index}\n{_tree(block, inputs)}\n" for index, block in enumerate(blocks))
    return "\n".join(["tree", _lines(header), *trees, "end of trees\n"])


def _tree(block: str, inputs: int) -> str:
    pairs = (line.partition("=") for line in block.splitlines())
    words = {key: value.split() for key, _, value in pairs}
    features, left, right = ([int(word) for word in words.get(key, ())] for key in _SPLIT_FIELDS)
    thresholds = [float(word) for word in words.get("threshold", ())]
    values = [float(word) for word in words.get("leaf_value", ())]
    splits = len(values) - 1
    if not len(features) == len(left) == len(right) == len(thresholds) == splits:
        raise ValueError("a tree's sizes do not agree")
    if not all(map(math.isfinite, thresholds + values)):
        raise ValueError("a tree holds a number that is not finite")
    if not all(0 <= feature < inputs for feature in features):
        raise ValueError("a tree reads a column that does not exist")
    # A child is a later split, or leaf i written as ~i, so every walk from the root ends.
    for node, children in enumerate(zip(left, right, strict=True)):
        if not all(node < child < splits or 0 <= ~child <= splits for child in children):
            raise ValueError("a tree's branches do not lead to its leaves")
    lists: dict[str, Sequence[float]] = {
        "split_feature": features,
        "threshold": thresholds,
        "left_child": left,
        "right_child": right,
        "leaf_value": values,
    }
    joined = {key: " ".join(map(repr, numbers)) for key, numbers in lists.items()}
    return _lines({"num_leaves": len(values), "num_cat": 0, **joined})


def _lines(fields: dict[str, object]) -> str:
    return "".join(f"{key}={value}\n" for key, value in fields.items())
