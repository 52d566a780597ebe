"""Moving the nodes of one group, the source, to another, the target, and back.

`planning.py` and `deletion.py` list a request's tasks. `forward.py` and `way_back.py` work them off, and both move
nodes by the one loop in `drain.py`.
It empties a batch by ending its nodes or, in `eviction.py`, by evicting its pods.
"""
