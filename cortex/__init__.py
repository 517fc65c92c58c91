"""The Django project: settings, URLs, ASGI, Celery, the command line, local services and the MCP endpoint."""

__version__ = "0.1.0"
