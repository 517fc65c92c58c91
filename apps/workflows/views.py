from apps.workflows.designer import urls as designer
from apps.workflows.triggers import views as triggers

urlpatterns = [*designer.urlpatterns, *triggers.urlpatterns]
