// For `make test-versions`: a bare provider, and a stack for each example of the manual.
import { App, Stack } from 'aws-cdk-lib/core';
import { RolloutProviderStack } from 'cfn-rollout';
import { example } from './apps';
import * as manual from './constructs-in-typescript';

const app = new App();
new RolloutProviderStack(app, 'bare');
for (const name of Object.keys(manual)) example(new Stack(app, name), name as keyof typeof manual);
