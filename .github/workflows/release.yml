# A tag such as monocle-v1.0.0 tests that operator, and publishes its image and a release with install.yml.
name: Release an operator

on:
  push:
    tags: ['monocle-v[0-9]*', 'issue-tracker-v[0-9]*']

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      # The control plane and the tests' other programs come from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      - run: npm ci
      - run: npm run typecheck
      - run: npm run generate:check
      - run: npm test -- "operators/${GITHUB_REF_NAME%%-v[0-9]*}"

  publish:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - run: go install github.com/google/go-containerregistry/cmd/crane@v0.21.6
      - run: npm ci
      - name: Push the image, for amd64 and arm64
        env:
          TOKEN: ${{ github.token }}
        run: |
          crane auth login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          operator=${GITHUB_REF_NAME%%-v[0-9]*}
          # The name of an image must be in lower case.
          repository=$(tr '[:upper:]' '[:lower:]' <<< "$GITHUB_REPOSITORY")
          image="$REGISTRY/$repository/$operator:${GITHUB_REF_NAME#"$operator"-}"
          node bin/setpoint.js build --project "operators/$operator" --image "$image" --push
      - name: Release the manifests
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          manifests="operators/${GITHUB_REF_NAME%%-v[0-9]*}/dist/install.yml"
          # The release exists already if the tag was made on GitHub's release page.
          if gh release view "$GITHUB_REF_NAME" > /dev/null 2>&1; then
            gh release upload "$GITHUB_REF_NAME" "$manifests" --clobber
          else
            url="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME/install.yml"
            # The repository's latest release is Setpoint's own, and not an operator's.
            gh release create "$GITHUB_REF_NAME" "$manifests" --latest=false \
              --notes "    kubectl apply --server-side -f $url"
          fi
