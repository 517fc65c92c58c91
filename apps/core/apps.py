from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules

from apps.core.triggers import forbid_ignoring


class CoreConfig(AppConfig):
    name = "apps.core"
    verbose_name = "Access"

    def ready(self) -> None:
        # Every app registers its tools, and its callbacks for the apps below it, by being imported.
        autodiscover_modules("tools", "hooks")
        post_migrate.connect(forbid_ignoring, sender=self)
