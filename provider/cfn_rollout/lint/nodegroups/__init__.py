"""The rules for EKS node groups."""
