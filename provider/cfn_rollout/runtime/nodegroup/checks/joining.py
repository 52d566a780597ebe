"""What the user data of a custom AMI must hold. EKS adds nothing to it, so it alone makes a node join. Pure."""

import re

from cfn_rollout.runtime.userdata import Fault, Reader

_BOOTSTRAP, _NODE_CONFIG = "bootstrap.sh", "node.eks.aws"
_NODE_CONFIG_KEYS = ("name", "apiServerEndpoint", "certificateAuthority", "cidr")
_BOTTLEROCKET_KEYS = ("cluster-name", "api-server", "cluster-certificate")
_HOW_TO_JOIN = {
    Reader.AMAZON_LINUX_2: f"Call /etc/eks/{_BOOTSTRAP} with the cluster's name.",
    Reader.AMAZON_LINUX_2023: f"Give it a NodeConfig with the cluster's {', '.join(_NODE_CONFIG_KEYS)}.",
    Reader.BOTTLEROCKET: f"Set {', '.join(_BOTTLEROCKET_KEYS)} under [settings.kubernetes].",
    Reader.WINDOWS: "Call Start-EKSBootstrap.ps1 with the cluster's name.",
}
_COMMENT = re.compile(r"^[ \t]*#(?!!).*", re.MULTILINE)


def fault(user_data: str, reader: Reader) -> Fault | None:
    """A script that names no way to join may still fetch one, so that is not certain."""
    fix, text = _HOW_TO_JOIN.get(reader), _COMMENT.sub("", user_data)
    if fix is None:
        return None
    if not user_data.strip():
        return Fault("is empty, and with an ImageId EKS adds none, so no node would join", fix)
    has_script, has_config = _BOOTSTRAP in text, _NODE_CONFIG in text
    if reader is Reader.AMAZON_LINUX_2023 and has_script and not (has_config or "nodeadm" in text):
        return Fault(f"calls {_BOOTSTRAP}, which Amazon Linux 2023 does not have, so no node would join", fix)
    if reader is Reader.AMAZON_LINUX_2 and has_config and not has_script:
        return Fault("has a NodeConfig, which Amazon Linux 2 does not read, so no node would join", fix)
    if reader is Reader.BOTTLEROCKET or (reader is Reader.AMAZON_LINUX_2023 and has_config):
        keys = _BOTTLEROCKET_KEYS if reader is Reader.BOTTLEROCKET else _NODE_CONFIG_KEYS
        missing = [key for key in keys if not re.search(rf"""\b{key}["']?\s*[:=]""", text)]
        is_certain = reader is Reader.BOTTLEROCKET or "#!" not in text
        return (
            Fault(f"lacks the cluster's {', '.join(missing)}, so no node would join", fix, is_certain)
            if missing
            else None
        )
    marker = {Reader.AMAZON_LINUX_2: _BOOTSTRAP, Reader.WINDOWS: "EKSBootstrap"}.get(reader, "nodeadm")
    is_silent = marker.lower() not in text.lower()
    return (
        Fault("shows no step that joins the cluster, and with an ImageId EKS adds none", fix, False)
        if is_silent
        else None
    )
