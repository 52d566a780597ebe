# region connect
cfn-rollout connect prod
# endregion

# region role
cfn-rollout connect prod --print-rbac > rbac.yaml
kubectl apply -f rbac.yaml
cfn-rollout connect prod --check
# endregion

# region rehearse
kubectl get nodes,pods,pdb --all-namespaces -o json > pods.json
cfn-rollout rehearse watched.yaml watched.yaml -p 2:Patch=2027-01 --pods pods.json
# endregion
