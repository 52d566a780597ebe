"""A stack of node groups as its operator sees it: what was deployed, and what EKS did. It never reads handler state.

A new property is a field of `Spec`, a new mishap one of `Trouble`, and what either promises goes into `guarantees`,
`fleet` or `gates`.
"""
