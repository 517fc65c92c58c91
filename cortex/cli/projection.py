"""`cortex neo4j`."""

import click

from cortex.cli import frame


@click.group()
def neo4j() -> None:
    """Look after the graph's copy in Neo4j."""


@neo4j.command("status")
@frame.on_instance
def show_status() -> None:
    """Say how far Neo4j is behind."""
    from apps.graph.projection import status

    found = status.of(frame.workspace().pk)
    frame.report(found.model_dump(mode="json"), found.summary)


@neo4j.command()
@frame.on_instance
def rebuild() -> None:
    """Have the workers delete the workspace's nodes from Neo4j and write them again."""
    from apps.core.actor import Actor
    from apps.graph.projection import applying

    applying.rebuild(Actor.operator(frame.workspace().pk))
    when = "has begun" if frame.is_up() else "begins when Cortex next runs"
    frame.report({"state": "building"}, f"The rebuild {when}. Follow it with `cortex neo4j status`.")


COMMANDS = [neo4j]
