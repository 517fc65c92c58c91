"""The demo's history, acted out through the gate. Each module has `play(stage)`; they run in order of name."""
