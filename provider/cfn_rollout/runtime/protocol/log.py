"""JSON log lines. Callers pass named facts, never an event: events hold the response URL and users' values."""

import json
import sys


def log(message: str, **facts: object) -> None:
    sys.stdout.write(json.dumps({"message": message, **facts}) + "\n")
    sys.stdout.flush()
