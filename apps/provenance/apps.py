from django.apps import AppConfig


class ProvenanceConfig(AppConfig):
    name = "apps.provenance"
    verbose_name = "Audit"
