"""Safe deploys of Batch job definitions and EKS node groups."""
