"""What a key may do: the scope that each route needs, and the scopes that include others."""

from starlette.requests import Request

from explain.resources import ApiKey, KeyScope
from service.errors import Forbidden

INCLUDED_SCOPES: dict[KeyScope, set[KeyScope]] = {
    "explain": {"explain"},
    "metrics": {"metrics"},
    "read": {"metrics", "read"},
    "write": {"explain", "metrics", "read", "write"},
    "admin": {"explain", "metrics", "read", "write", "admin"},
}

# By the name of the route's function. A test requires every route to be here, and one that is not needs `admin`.
ROUTE_SCOPES: dict[str, KeyScope] = {
    "explain_records": "explain",
    "metrics": "metrics",
    "list_methods": "read",
    "list_models": "read",
    "get_model": "read",
    "list_datasets": "read",
    "get_dataset": "read",
    "list_jobs": "read",
    "get_job": "read",
    "get_chart": "read",
    "get_table": "read",
    "get_report": "read",
    "get_best_model": "read",
    "upload_model": "write",
    "delete_model": "write",
    "upload_dataset": "write",
    "delete_dataset": "write",
    "create_job": "write",
    "cancel_job": "write",
    "delete_job": "write",
    "create_key": "admin",
    "list_keys": "admin",
    "revoke_key": "admin",
    # The API's page.
    "_redirect_to_docs": "read",
    "custom_swagger_ui_html": "read",
    "swagger_ui_redirect": "read",
}


def require_scope(key: ApiKey, needed: KeyScope) -> None:
    if needed not in INCLUDED_SCOPES[key.scope]:
        enough = " or ".join(f"`{scope}`" for scope, included in INCLUDED_SCOPES.items() if needed in included)
        raise Forbidden(f"This key's scope is `{key.scope}`. Use a key whose scope is {enough}.")


async def check_route_scope(request: Request) -> None:
    """A dependency of every route. It runs before the route's parameters are checked and its body is read."""
    key: ApiKey | None = request.scope["api_key"]  # None for a probe, and on a server that asks for no key
    if key:
        require_scope(key, ROUTE_SCOPES.get(request.scope["route"].name, "admin"))
