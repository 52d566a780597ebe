"""`check`: the engine, and the rules that concern no one service."""
