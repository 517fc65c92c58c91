"""Turns sources into facts, without a model."""
