NAMES_NO_RECORD = {"graph_projection"}


def arguments(demo):
    return {"graph_projection": {}}
