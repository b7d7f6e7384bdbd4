name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24]
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test runs earlier commits.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      # The control plane, helm, crane and Prometheus come from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      # The real node runs in user namespaces, which Ubuntu restricts.
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq uidmap
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run

  # A new user's first five minutes, with only the programs that Kubernetes releases for macOS.
  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    env:
      SETPOINT_CACHE_DIR: /tmp/setpoint
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - run: npm ci --no-audit --no-fund
      - name: Fetch the local cluster
        run: |
          node bin/setpoint.js cluster -- kubectl get nodes
          echo "$SETPOINT_CACHE_DIR"/kubernetes-*/bin >> "$GITHUB_PATH"
      - name: The stand-in, the test kit and npm start
        run: >-
          npx vitest run --project cluster src/cluster/stand-in src/testing/node.cluster src/testing/test-operator
          scripts/start.cluster
      - name: A new project's test and verify
        run: |
          node bin/setpoint.js init "$RUNNER_TEMP/sites"
          cd "$RUNNER_TEMP/sites"
          npm install --no-audit --no-fund
          npm test
          npm run verify
