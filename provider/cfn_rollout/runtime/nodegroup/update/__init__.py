"""Custom::NodegroupUpdate. `plan.py` holds the whole policy; `executor.py` reads for it and acts on it."""
