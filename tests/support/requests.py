"""Requests for tests that run every method."""

from explain import Compare, Fairness


def request_of(method, groups_in=None, **options):
    """The method with those of these options that it has. Fairness compares the groups in the column `groups_in`."""
    if method is Fairness:
        options["by"] = groups_in
    return method(**{name: value for name, value in options.items() if name in method.model_fields})


def reference_for(method, table):
    """What a single model needs besides the table: half of its rows for `Compare`, and otherwise nothing."""
    return table[::2] if method is Compare else None
