"""How calls reach the sandbox's services: in place of botocore's HTTP client, or on loopback."""
