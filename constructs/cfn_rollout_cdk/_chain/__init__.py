"""The parts of the node group constructs."""
