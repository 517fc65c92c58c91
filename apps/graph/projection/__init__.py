"""Keeps a copy of the graph in Neo4j, if the operator has asked for one. See docs/neo4j.md."""
