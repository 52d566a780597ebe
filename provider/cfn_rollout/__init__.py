"""Safe deploys of Batch job definitions and EKS node groups."""

__version__ = "0.4.0"
