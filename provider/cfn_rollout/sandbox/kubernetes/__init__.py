"""A small Kubernetes on the sandbox's clock: nodes, pods and budgets. It shares nothing with the agent."""
