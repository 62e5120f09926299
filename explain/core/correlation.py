"""The note on correlated features. Changing one of them alone makes rows that could not occur."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from explain.core.plan import ModelPlan
from explain.errors import listed
from explain.values import Note

N_GROUPS_NAMED = 5


def correlation_notes(plans: Sequence[ModelPlan[object]], changed: Iterable[Collection[str]]) -> list[Note]:
    """A note if any set of features that is `changed` as one holds only half of a correlated pair."""
    pairs = [set(pair) for plan in plans for pair in plan.correlated_pairs]
    pairs_of = defaultdict(list)
    for pair in pairs:
        for feature in pair:
            pairs_of[feature].append(pair)
    affected: set[str] = set()
    for features in map(set, changed):
        for feature in features:
            affected.update(*(pair for pair in pairs_of[feature] if not pair <= features))
    if not affected:
        return []
    order = list(dict.fromkeys(name for plan in plans for name in plan.features))
    groups = [listed(sorted(group, key=order.index)) for group in _connected(pairs) if group & affected]
    named = "; ".join(groups[:N_GROUPS_NAMED])
    if len(groups) > N_GROUPS_NAMED:
        named += f"; and {len(groups) - N_GROUPS_NAMED} more groups"
    message = (
        f"Some features are strongly correlated: {named}. Changing one alone makes rows that could not occur, and its "
        "result rests on those. Use ale for its effect. For their importance, shuffle correlated features together, "
        "with the groups of permutation_importance."
    )
    return [Note(code="tied-features", message=message)]


def _connected(pairs: list[set[str]]) -> list[set[str]]:
    """The groups of features that chains of pairs join."""
    group_of: dict[str, set[str]] = {}
    for pair in pairs:
        group = pair.union(*(group_of.get(name, ()) for name in pair))
        group_of.update(dict.fromkeys(group, group))
    distinct = {id(group): group for group in group_of.values()}
    return list(distinct.values())
