"""The governance lead tests the support desk's connector."""

from cortex.demo.stage import Stage


def play(stage: Stage) -> None:
    stage.call("demo-admin", "connector_test", connector="desk")
