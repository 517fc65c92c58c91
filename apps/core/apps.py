from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class CoreConfig(AppConfig):
    name = "apps.core"
    verbose_name = "Access"

    def ready(self) -> None:
        # Every app registers its tools, and its callbacks for the apps below it, by being imported.
        autodiscover_modules("tools", "hooks")
