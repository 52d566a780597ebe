"""WatchPods on a real Kubernetes control plane, with the real zip. Only the kubelets are faked."""
