"""The custom resource protocol: one request in, one verdict out, before the deadline."""
