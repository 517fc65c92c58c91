"""Runs each line's Cypher on one open session, and prints the answer with its milliseconds."""

import json
import os
import sys
import time

import neo4j

options = {"auth": ("neo4j", os.environ["PASSWORD"]), "telemetry_disabled": True, "notifications_min_severity": "OFF"}
with neo4j.GraphDatabase.driver(os.environ["URL"], **options) as driver, driver.session(database="neo4j") as session:
    for line in sys.stdin:
        statement, parameters = json.loads(line)
        began = time.perf_counter()
        [record] = session.run(statement, parameters)
        milliseconds = (time.perf_counter() - began) * 1000
        print(json.dumps([dict(record), milliseconds]), flush=True)
