"""Custom::NodegroupUpdate.

A request is planned once, by `deploy.py`, `rollback/` or `handover/`. At each poll, the phases in `reconcile.py` then
pick the next action, and `executor.py` carries it out.
"""
