"""Fernhollow Outfitters, a fictional company that shows Cortex at work."""
