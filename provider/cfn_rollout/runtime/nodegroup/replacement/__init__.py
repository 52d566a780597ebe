"""Moving the nodes of one group to another, and back."""
