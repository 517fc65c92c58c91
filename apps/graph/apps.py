from django.apps import AppConfig


class GraphConfig(AppConfig):
    name = "apps.graph"
    verbose_name = "Graph"
