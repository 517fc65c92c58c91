from apps.workflows.designer import urls as designer
from apps.workflows.runs import views as runs
from apps.workflows.triggers import views as triggers

urlpatterns = [*designer.urlpatterns, *runs.urlpatterns, *triggers.urlpatterns]
