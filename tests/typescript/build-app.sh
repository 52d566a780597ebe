#!/usr/bin/env bash
# build-app.sh FOLDER FILE...: packs the npm package, and compiles the files in FOLDER against that tarball alone.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
tools=$root/.integ/cdk/node_modules
# tsc spends a third of its time collecting garbage with the default.
export NODE_OPTIONS=--max-semi-space-size=128
mkdir -p "$1"/node_modules/cfn-rollout
cp "${@:2}" "$1"
cd "$1"
"$root/constructs/typescript/pack.sh" .
tar -xzf cfn-rollout-*.tgz --strip-components 1 -C node_modules/cfn-rollout
ln -s "$tools"/{aws-cdk-lib,constructs,@types} node_modules
"$tools/.bin/tsc" --strict --skipLibCheck --target es2022 --module node16 --types node ./*.ts
