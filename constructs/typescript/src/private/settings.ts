import { Duration } from 'aws-cdk-lib/core';
import { IConstruct } from 'constructs';
import { OnRollback, RollOptions } from '../options';
import { Fields, fieldsOf, isKnown, present, refuse, requireWhole } from './synth';

// As long as the native resource waits.
const MOST_HOURS = 36;

export function minorOf(version: string): string | undefined {
  return /^v?(\d+\.\d{2,})(\.\d+([-+].*)?)?$/i.exec(version.trim())?.[1];
}

/** Without a timeout, the transform gives the chain what its group needs. */
export function hoursOf(chain: IConstruct, timeout?: Duration): number | undefined {
  if (!timeout) return undefined;
  if (timeout.isUnresolved()) {
    refuse(chain, 'timeout is a token, but it decides the number of links. Give a fixed one.');
  }
  const seconds = Math.ceil(timeout.toSeconds({ integral: false }));
  if (seconds < 60 || seconds > MOST_HOURS * 3600) {
    refuse(chain, `timeout is ${timeout.toHumanString()}. Give one from 1 minute to ${MOST_HOURS} hours.`);
  }
  return seconds / 3600;
}

/** What the options ask of the first link. Only what is set, but for force: the L2 group turns that on. */
export function linkProperties(chain: IConstruct, options: RollOptions): Fields {
  if (isKnown(options.version) && !minorOf(String(options.version))) {
    refuse(chain, `version is '${options.version}', which is not a Kubernetes version. Write it like '1.33'.`);
  }
  if (options.onRollback === OnRollback.DEREGISTER) {
    refuse(chain, 'onRollback is DEREGISTER, which is for job definitions. Give RESTORE, KEEP or KEEP_IF_HEALTHY.');
  }
  requireWhole(chain, 'drainRetries', options.drainRetries, 0, 10);
  return {
    ForceUpdateEnabled: options.force ?? false,
    ...present({
      Version: options.version,
      ReleaseVersion: options.releaseVersion,
      RollStrategy: options.rollStrategy,
      AllowDowngrade: options.allowDowngrade,
      Triggers: options.triggers ?? undefined,
      Alarms: options.alarms?.length ? options.alarms.map((alarm) => alarmReference(chain, alarm)) : undefined,
      BakeMinutes: options.bake && bakeMinutes(chain, options.bake, hoursOf(chain, options.timeout)),
      WatchPods: options.watchPods,
      DrainRetries: options.drainRetries,
      OnRollback: options.onRollback,
      OnReplacement: options.onReplacement,
      Replaces: options.replaces,
    }),
  };
}

/** An object's ARN, not its name: the handler then notices one from another region. */
function alarmReference(chain: IConstruct, alarm: unknown): string {
  const reference = typeof alarm === 'string' ? alarm : (fieldsOf(alarm).attrArn ?? fieldsOf(alarm).alarmArn);
  if (typeof reference !== 'string' || !reference.trim()) {
    const given = typeof alarm === 'string' ? 'an empty name' : 'a value that is no alarm';
    refuse(chain, `alarms holds ${given}. Give CloudWatch alarms, their names or their ARNs.`);
  }
  return reference;
}

function bakeMinutes(chain: IConstruct, bake: Duration, hours?: number): number {
  if (bake.isUnresolved()) {
    if (bake.unitLabel() !== 'minutes') {
      refuse(chain, `bake is a token in ${bake.unitLabel()}. Use Duration.minutes for one.`);
    }
    return bake.toMinutes();
  }
  const minutes = Math.ceil(bake.toMinutes({ integral: false }));
  if (hours === undefined) {
    if (minutes > MOST_HOURS * 60) refuse(chain, `bake is ${bake.toHumanString()}. Give at most ${MOST_HOURS} hours.`);
    return minutes;
  }
  // Each link gives up a minute early.
  const allowed = Math.round(hours * 60) - Math.ceil(hours);
  if (minutes > 0 && minutes >= allowed) {
    refuse(
      chain,
      `A bake of ${minutes} minutes cannot fit: the chain has ${allowed} for its rolls and bakes. Raise timeout, or shorten bake.`,
    );
  }
  return minutes;
}
