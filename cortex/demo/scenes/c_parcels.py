"""The support bot tracks a parcel over the courier's HTTP API, and leaves a note, which needs no approval."""

from cortex.demo.stage import BOT, Stage


def play(stage: Stage) -> None:
    stage.call(BOT, "parcels_track", order="FH-1063")
    stage.call(BOT, "parcels_leave_note", order="FH-1063", body={"text": "Please leave it with the neighbour."})
