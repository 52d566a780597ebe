#!/usr/bin/env bash
# pack.sh FOLDER: writes the npm tarball there, with the provider's zip and template inside.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..
mkdir -p "$1"
out=$(cd "$1" && pwd)
package=$(mktemp -d)
trap 'rm -r "$package"' EXIT
cp -R "$here"/{src,package.json,tsconfig.json,README.md,LICENSE} "$package"
ln -s "$root/.integ/cdk/node_modules" "$package/node_modules"
"$root/.venv/bin/cfn-rollout" package --out "$package/provider" > /dev/null
cd "$package"
npm pack --offline --no-update-notifier --loglevel error --pack-destination "$out"
