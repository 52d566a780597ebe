import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Annotations, CfnResource } from 'aws-cdk-lib/core';
import { IManagedPolicy, IRole, Role } from 'aws-cdk-lib/aws-iam';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import { Construct, IConstruct } from 'constructs';
import { withoutConditions } from './private/conditions';
import { packagedFile } from './private/files';
import { claim, Fields, fieldsOf, propertiesOf, refuse, requireSameStack } from './private/synth';

const CLUSTERS = ['AWS::EKS::Cluster', 'Custom::AWSCDK-EKS-Cluster'];
const FUNCTION_PREFIX = 'cfn-rollout-';
const LONGEST_FUNCTION_NAME = 64;
const MOST_SUBNETS = 16;
const EVERYWHERE = '0.0.0.0/0';

export interface ClusterAgentProps {
  /** A Cluster of aws-eks or aws-eks-v2, or a CfnCluster, in this stack. */
  readonly cluster: IConstruct;
  /**
   * A number of days that CloudWatch Logs takes, such as a `RetentionDays`.
   * @default 90
   */
  readonly logRetentionDays?: number;
  /** For the agent's role. */
  readonly permissionsBoundary?: IManagedPolicy;
}

/** The function through which `watchPods` sees a cluster. Chains in its stack that watch pods come after it. */
export class ClusterAgent extends Construct {
  public static readonly KUBERNETES_GROUP = 'cfn-rollout-agent';
  /** Who the agent is to the cluster. A cluster without access entries needs it in aws-auth, in KUBERNETES_GROUP. */
  public readonly role: IRole;
  /** Its ClusterRole and the binding, for `cluster.addManifest`. */
  public readonly manifests: Fields[];
  private readonly parameters: Fields;
  private readonly bodies: Fields;
  private readonly resources = new Map<string, CfnResource>();

  constructor(scope: Construct, id: string, props: ClusterAgentProps) {
    super(scope, id);
    const cluster = this.declared(props.cluster);
    requireSameStack(this, cluster, 'cluster');
    claim(this, cluster, 'ClusterAgent');
    const resolved = cluster.stack.resolve(propertiesOf(cluster));
    const { name, resourcesVpcConfig: network = {}, accessConfig = {} } = resolved.Config ?? resolved;
    const inVpc = String(network.endpointPrivateAccess) === 'true';
    const cidrs = network.publicAccessCidrs;
    if (!inVpc && cidrs && !(Array.isArray(cidrs) && (!cidrs.length || cidrs.includes(EVERYWHERE)))) {
      const cause = 'Its public endpoint takes only some addresses, and a Lambda function has no fixed one.';
      refuse(this, `an agent could not reach ${cluster.node.path}. ${cause} Turn on its private endpoint too.`);
    }
    const hasEntry = (accessConfig.authenticationMode ?? 'CONFIG_MAP') !== 'CONFIG_MAP';
    const template = JSON.parse(readFileSync(packagedFile(this, 'agent.json'), 'utf8'));
    const code = new Asset(this, 'Code', { path: packagedFile(this, 'provider.zip') });
    this.parameters = {
      CodeBucket: code.s3BucketName,
      CodeKey: code.s3ObjectKey,
      LogRetentionDays: props.logRetentionDays ?? template.Parameters.LogRetentionDays.Default,
      PermissionsBoundaryArn: props.permissionsBoundary?.managedPolicyArn,
      ClusterName: cluster.ref,
      FunctionName: typeof name === 'string' ? functionName(name) : FUNCTION_PREFIX + cluster.ref,
      Endpoint: cluster.getAtt('Endpoint'),
      SubnetIds: Array.isArray(network.subnetIds) ? network.subnetIds.slice(0, MOST_SUBNETS) : network.subnetIds,
      SecurityGroupIds: [cluster.getAtt('ClusterSecurityGroupId')],
    };
    const conditions = {
      InVpc: inVpc,
      // Always, so that it can delete its network interfaces after the private endpoint is turned off.
      HasNetworkRights: true,
      HasAccessEntry: hasEntry,
      HasBoundary: Boolean(props.permissionsBoundary),
    };
    this.bodies = fieldsOf(withoutConditions(template, conditions).Resources);
    Object.keys(this.bodies).forEach((each) => this.resource(each));
    this.role = Role.fromRoleArn(this, 'Identity', this.resource('Role').getAtt('Arn').toString(), { mutable: false });
    this.manifests = template.Metadata.KubernetesManifests;
    if (!hasEntry) {
      const advice = `In aws-auth, map this agent's role to ${ClusterAgent.KUBERNETES_GROUP}.`;
      Annotations.of(this).addInfo(`The cluster takes no access entries. ${advice}`);
    }
  }

  private declared(cluster: unknown): CfnResource {
    const within = Construct.isConstruct(cluster) ? cluster.node.findAll() : [];
    return (
      within.filter(CfnResource.isCfnResource).find((each) => CLUSTERS.includes(each.cfnResourceType)) ??
      refuse(this, 'cluster is not one that this app makes. For any other, run: cfn-rollout connect CLUSTER')
    );
  }

  private resource(id: string): CfnResource {
    const { Type, Properties } = fieldsOf(this.bodies[id]);
    const resource =
      this.resources.get(id) ?? new CfnResource(this, id, { type: String(Type), properties: fieldsOf(this.filled(Properties)) });
    this.resources.set(id, resource);
    return resource;
  }

  /** With this stack's values for the template's parameters and resources. */
  private filled(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((each) => this.filled(each));
    if (typeof value !== 'object' || value === null) return value;
    const { Ref: name, 'Fn::GetAtt': attribute } = fieldsOf(value);
    if (typeof name === 'string') return name in this.bodies ? this.resource(name).ref : this.parameters[name];
    if (Array.isArray(attribute)) return this.resource(attribute[0]).getAtt(attribute[1]);
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, this.filled(each)]));
  }
}

/** As the provider works it out. */
function functionName(cluster: string): string {
  const name = FUNCTION_PREFIX + cluster;
  const digest = createHash('sha256').update(JSON.stringify(cluster)).digest('hex').slice(0, 8);
  return name.length > LONGEST_FUNCTION_NAME ? `${name.slice(0, LONGEST_FUNCTION_NAME - digest.length - 1)}-${digest}` : name;
}
