"""What someone with full access to the database could do to a workspace's ledger."""

TABLES = ["ledger_event", "ledger_position", "ledger_seal"]
NEWEST = "(SELECT max(number) FROM ledger_seal WHERE workspace_id = %(w)s)"
AN_EVENT = "(SELECT event_id FROM ledger_position WHERE workspace_id = %(w)s AND number = 5)"
COPY = f"""INSERT INTO ledger_event SELECT (jsonb_populate_record(e, jsonb_build_object('id', gen_random_uuid()))).*
           FROM ledger_event e WHERE id = {AN_EVENT}"""

TAMPERINGS = {
    "alter a payload": [f"UPDATE ledger_event SET payload = '{{}}' WHERE id = {AN_EVENT}"],
    "alter who acted": [f"UPDATE ledger_event SET principal_id = gen_random_uuid() WHERE id = {AN_EVENT}"],
    "erase a payload off the record": [f"UPDATE ledger_event SET payload = NULL, salt = NULL WHERE id = {AN_EVENT}"],
    "remove an event": [f"DELETE FROM ledger_event WHERE id = {AN_EVENT}"],
    "insert an event outside the chain": [COPY],
    "insert an event for the sealer to seal": ["ALTER TABLE ledger_event ENABLE TRIGGER USER", COPY],
    "forge a retention checkpoint": [
        "INSERT INTO ledger_checkpoint (workspace_id, last_position, signature) VALUES (%(w)s, 1000, 'ab')",
    ],
    "remove the first seal": ["DELETE FROM ledger_seal WHERE workspace_id = %(w)s AND number = 1"],
    "remove the newest seal and its events": [
        f"""WITH seal AS (DELETE FROM ledger_seal WHERE workspace_id = %(w)s AND number = {NEWEST} RETURNING *),
            places AS (DELETE FROM ledger_position p USING seal
                       WHERE p.workspace_id = %(w)s AND p.number >= seal.first_position RETURNING event_id)
            DELETE FROM ledger_event WHERE id IN (SELECT event_id FROM places)"""
    ],
    "remove everything": [f"DELETE FROM {table} WHERE workspace_id = %(w)s" for table in TABLES],
}


def tamper(link, workspace_id, name):
    with link.transaction():
        for table in TABLES:
            link.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")
        for statement in TAMPERINGS[name]:
            assert link.execute(statement, {"w": workspace_id}).rowcount != 0
        for table in TABLES:
            link.execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")
