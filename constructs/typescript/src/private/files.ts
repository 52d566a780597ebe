import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { IConstruct } from 'constructs';
import { refuse } from './synth';

/** The path of one that `cfn-rollout package` wrote. */
export function packagedFile(user: IConstruct, name: string): string {
  const path = join(__dirname, '..', '..', 'provider', name);
  return existsSync(path) ? path : refuse(user, 'this package was packed without the provider. Build it with `make npm`.');
}
