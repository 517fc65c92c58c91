from apps.workflows.triggers import views as triggers

urlpatterns = [*triggers.urlpatterns]
