"""The names of our resource types, and of AWS's that more than one part of the project knows."""

JOB_DEFINITION_REVISION = "Custom::JobDefinitionRevision"
NODEGROUP_UPDATE = "Custom::NodegroupUpdate"
NODEGROUP_BASELINE = "Custom::NodegroupBaseline"
NODEGROUP_GUARD = "Custom::NodegroupGuard"
NODEGROUP_PREFLIGHT = "Custom::NodegroupPreflight"

ALARMS = ("AWS::CloudWatch::Alarm", "AWS::CloudWatch::CompositeAlarm", "AWS::CloudWatch::LogAlarm")
CLUSTER = "AWS::EKS::Cluster"
# With the custom resource behind CDK's older Cluster construct.
CLUSTERS = (CLUSTER, "Custom::AWSCDK-EKS-Cluster")
COMPUTE_ENVIRONMENT = "AWS::Batch::ComputeEnvironment"
JOB_DEFINITION = "AWS::Batch::JobDefinition"
JOB_DEFINITIONS = (JOB_DEFINITION_REVISION, JOB_DEFINITION)
LAUNCH_TEMPLATE = "AWS::EC2::LaunchTemplate"
NODEGROUP = "AWS::EKS::Nodegroup"
PARAMETER = "AWS::SSM::Parameter"
ROLE = "AWS::IAM::Role"
STACK = "AWS::CloudFormation::Stack"
STATE_MACHINE = "AWS::StepFunctions::StateMachine"
