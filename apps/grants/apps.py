from django.apps import AppConfig


class GrantsConfig(AppConfig):
    name = "apps.grants"
    verbose_name = "Access"
