"""WatchPods: what would block a roll or a drain, and whether the pods come back."""
