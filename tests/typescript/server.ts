// Synthesises one app for each line of input, since loading CDK costs far more than a synth.
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { App, Stack } from 'aws-cdk-lib/core';

type Build = (stack: Stack, ...values: unknown[]) => void;

async function synthesise(module: string, name: string, values: unknown[]) {
  const build: Build = (await import(`./${module}.js`))[name];
  const outdir = mkdtempSync(join(tmpdir(), 'app-'));
  // As in a new project: a finding of CDK's own validation fails the synth.
  const app = new App({ outdir, context: { '@aws-cdk/core:validateAgainstDefaultRules': true } });
  build(new Stack(app, 'app'), ...values);
  return { outdir, templates: Object.fromEntries(app.synth().stacks.map((stack) => [stack.stackName, stack.template])) };
}

async function serve() {
  for await (const line of createInterface({ input: process.stdin })) {
    const [module, name, values] = JSON.parse(line);
    console.log(JSON.stringify(await synthesise(module, name, values).catch((error) => ({ error: error.message }))));
  }
}

void serve();
