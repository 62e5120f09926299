"""Requests for tests that run every method."""


def request_of(method, **options):
    """The method with those of these options that it has."""
    return method(**{name: value for name, value in options.items() if name in method.model_fields})
