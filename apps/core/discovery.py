"""Finds what each app contributes under a conventional module name."""

from importlib import import_module
from types import ModuleType

from django.apps import apps
from django.utils.module_loading import module_has_submodule


def modules_named(name: str) -> list[ModuleType]:
    ours = [app for app in apps.get_app_configs() if app.name.startswith("apps.")]
    return [import_module(f"{app.name}.{name}") for app in ours if module_has_submodule(app.module, name)]
