from django.apps import AppConfig


class GateConfig(AppConfig):
    name = "apps.gate"
    verbose_name = "Audit"
