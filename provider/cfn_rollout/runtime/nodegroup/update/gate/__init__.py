"""The alarms and the bake that new versions must pass, and the record of those that have."""
