"""How many nodes EKS replaces at a time. Pure."""


def batch_size(nodes: int, max_unavailable: int | None = None, percentage: int | None = None) -> int:
    return max(max_unavailable or nodes * (percentage or 0) // 100, 1)
