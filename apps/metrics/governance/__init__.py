"""A semantic model as a governed record: its versions, their approval, drift, and who may use it."""
