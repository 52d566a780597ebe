"""The function that talks to one cluster's Kubernetes API. It answers a few fixed questions, and calls no AWS API."""
