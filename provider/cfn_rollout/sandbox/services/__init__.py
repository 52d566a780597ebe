"""The AWS services. They follow what AWS is known to do, never what the handler expects."""
