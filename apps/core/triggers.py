"""The trigger that tells every process that its cached policy is out of date, and what all triggers share."""

from typing import Any

import pgtrigger
from django.db import connection


def forbid_ignoring(**_: Any) -> None:
    """pgtrigger lets any session switch a trigger off, and looks for that by catching an error on every row."""
    with connection.cursor() as cursor:
        cursor.execute(
            "CREATE OR REPLACE FUNCTION public._pgtrigger_should_ignore(trigger_name name) RETURNS boolean "
            "LANGUAGE sql IMMUTABLE AS 'SELECT false'"
        )


def raises_policy_counter(*only_on_change_of: str) -> pgtrigger.Trigger:
    """For each table that the gate's decision reads.

    It is deferred so that the counter's row is locked only while the transaction commits, and it raises the
    counter once however many rows changed.
    """
    update = pgtrigger.UpdateOf(*only_on_change_of) if only_on_change_of else pgtrigger.Update
    return pgtrigger.Trigger(
        name="raise_policy_counter",
        when=pgtrigger.After,
        timing=pgtrigger.Deferred,
        operation=pgtrigger.Insert | update | pgtrigger.Delete,
        func="""
            IF current_setting('cortex.raised', true) IS DISTINCT FROM
                    COALESCE(NEW.workspace_id, OLD.workspace_id)::text THEN
                UPDATE core_policycounter SET value = value + 1
                WHERE workspace_id = COALESCE(NEW.workspace_id, OLD.workspace_id);
                PERFORM set_config('cortex.raised', COALESCE(NEW.workspace_id, OLD.workspace_id)::text, true);
            END IF;
            RETURN NULL;
        """,
    )
