Clusters: [{Name: prod, Version: "1.33"}]
LaunchTemplates:
  - Name: web
    Versions: [{KeyName: old}, {KeyName: new}]  # the LaunchTemplateData of versions 1 and 2
Nodegroups:
  - ClusterName: prod
    NodegroupName: web
    Version: "1.32"
    LaunchTemplate: {Name: web, Version: "1"}
    ScalingConfig: {MinSize: 1, MaxSize: 10, DesiredSize: 3}
Alarms:
  - {Name: latency, State: ALARM, Reason: p99 is 3 s}  # or OK (default), INSUFFICIENT_DATA, MISSING
