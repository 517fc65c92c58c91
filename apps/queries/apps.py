from django.apps import AppConfig


class QueriesConfig(AppConfig):
    name = "apps.queries"
    verbose_name = "Queries"
