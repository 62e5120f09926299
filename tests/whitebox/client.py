"""What a client does with a result's JSON, written from the documented rules alone."""

import pandas as pd


def leaf_of(node, row):
    while split := node["split"]:
        value, threshold = row[split["feature"]], split["threshold"]
        if pd.isna(value):
            side = split["missing"]
        elif split["categories"] is not None:
            side = "left" if value in split["categories"] else "right"
        else:
            is_left = value <= pd.Timestamp(threshold) if isinstance(threshold, str) else float(value) <= threshold
            side = "left" if is_left else "right"
        node = node[side]
    return node


def leaves_of(node):
    return leaves_of(node["left"]) + leaves_of(node["right"]) if node["split"] else [node]
