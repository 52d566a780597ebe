import { Construct } from 'constructs';
import { IRolloutProvider, RolloutProvider } from '../provider';
import { Needs, RolloutProviderStack } from '../provider-stack';

/** The construct's provider. One that this app deploys is told what the construct needs. */
export function useProvider(user: Construct, given: IRolloutProvider | undefined, needs: Needs = {}): IRolloutProvider {
  const provider = given ?? RolloutProvider.of(user);
  if (provider instanceof RolloutProviderStack) provider._use(user, needs);
  return provider;
}
