"""The CfnRollout macro: a template in, a template out. Pure."""
