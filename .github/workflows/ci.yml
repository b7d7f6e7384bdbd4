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
