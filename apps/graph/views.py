from apps.graph.projection import views as projection

urlpatterns = [*projection.urlpatterns]
