from django.apps import AppConfig
from django.contrib.admin.apps import SimpleAdminConfig


class WebConfig(AppConfig):
    name = "apps.web"


class AdminConfig(SimpleAdminConfig):
    """The URL configuration discovers the admin modules, so workers and commands never import them."""

    default_site = "apps.web.site.Site"
