from django.urls import path

from apps.graph.pages import correcting, explorer, facts
from apps.web import navigation

urlpatterns = [
    path("graph/", explorer.explore, name="graph"),
    path("graph/drawing/", explorer.drawing, name="graph_drawing"),
    path("graph/entities/<str:entity_id>/", facts.entity, name="graph_entity"),
    path("graph/entities/<str:entity_id>/merge/", correcting.merge, name="graph_merge"),
    path("graph/entities/<str:entity_id>/split/", correcting.split, name="graph_split"),
    path("graph/entities/<str:entity_id>/sensitivity/", correcting.classify, name="graph_classify"),
    path("graph/facts/<str:fact_id>/", facts.fact, name="graph_fact"),
    path("graph/sources/<uuid:pk>/", facts.source, name="graph_source"),
    path("graph/queue/", facts.queue, name="graph_queue"),
    path("graph/queue/decide/", facts.decide, name="graph_decide"),
    path("graph/duplicates/", correcting.duplicates, name="graph_duplicates"),
    path("graph/corrections/", correcting.corrections, name="graph_corrections"),
]

navigation.add("Inbox", 15, "Facts to confirm", "rule", "graph_queue")
navigation.add("Knowledge", 12, "Graph", "hub", "graph")
navigation.add("Knowledge", 40, "Duplicates", "join_inner", "graph_duplicates", for_staff=True)
navigation.add("Knowledge", 42, "Corrections", "history", "graph_corrections", for_staff=True)
