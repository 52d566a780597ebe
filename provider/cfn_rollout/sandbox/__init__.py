"""An offline AWS, just large enough to run the real handler from template to end state."""
