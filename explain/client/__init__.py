"""The REST service, from Python."""

from explain.client.client import Client
from explain.client.resources import ApiKey, Dataset, Job, NewApiKey, StoredModel
from explain.client.transport import ServiceError

__all__ = ["ApiKey", "Client", "Dataset", "Job", "NewApiKey", "ServiceError", "StoredModel"]
