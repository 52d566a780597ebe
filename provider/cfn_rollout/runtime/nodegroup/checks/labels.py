"""Which node labels EKS and kubelet take. Pure."""

import re

_RESERVED = ("kubernetes.io/", "k8s.io/", "eks.amazonaws.com/")
_LONGEST_KEY = 63
_WORD = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_WORD_RULE = "1 to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
_PREFIX = re.compile(r"[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?")

_KUBELET_DOMAINS = ("node.kubernetes.io", "kubelet.kubernetes.io")
_KUBELET_KEYS = {
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
}


def refusal(key: str, value: str) -> str | None:
    """Why EKS would not take this label."""
    prefix, slash, name = key.rpartition("/")
    if key.startswith(_RESERVED):
        return f"EKS reserves the prefixes {', '.join(_RESERVED)}. Use another."
    if not _WORD.fullmatch(name) or (slash and not _PREFIX.fullmatch(prefix)):
        return f"a label's key is an optional lower-case domain and '/', then {_WORD_RULE}."
    if len(key) > _LONGEST_KEY:
        return f"EKS takes a label's key of at most {_LONGEST_KEY} characters, with its prefix."
    if not _WORD.fullmatch(value):
        return f"a label's value is {_WORD_RULE}."
    return None


def keeps_nodes_from_joining(key: str) -> bool:
    """EKS may accept such a label, but kubelet then refuses to start."""
    domain = key.rpartition("/")[0]
    guarded = _within(domain, ("kubernetes.io", "k8s.io"))
    return guarded and not _within(domain, _KUBELET_DOMAINS) and key not in _KUBELET_KEYS


def _within(domain: str, parents: tuple[str, ...]) -> bool:
    return any(domain == parent or domain.endswith("." + parent) for parent in parents)
