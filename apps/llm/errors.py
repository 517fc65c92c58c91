class ModelUnavailable(Exception):
    """Its message is for the operator's log."""
