NAMES_NO_RECORD = {"writes_suspend", "writes_resume", "writes_status"}


def arguments(demo):
    return {
        "decision_explain": {"principal": "demo-bot", "tool_name": "desk_lookup"},
        "writes_suspend": {},
        "writes_resume": {},
        "writes_status": {},
    }
