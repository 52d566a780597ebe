"""Custom::NodegroupUpdate.

`opening.py` decides what a request is to do, and `decide.py` each next action. `executor.py` reads and acts for them.
"""
