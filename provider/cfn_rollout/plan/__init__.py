"""`plan`: a copy of a live stack and its surroundings in the sandbox, and one deploy over it."""
