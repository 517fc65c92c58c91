from apps.graph.pages import urls as pages
from apps.graph.projection import views as projection

urlpatterns = [*pages.urlpatterns, *projection.urlpatterns]
