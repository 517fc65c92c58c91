"""Metric queries beside MetricFlow and Sidemantic."""
