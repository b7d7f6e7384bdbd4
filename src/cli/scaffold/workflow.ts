/** A new project's GitHub workflow. It holds nothing of the project's own, and takes its names from GitHub's variables. */
export const WORKFLOW: string = `# Tests every change. A tag such as v1.0.0 also publishes the image, and a release with install.yml.
name: Operator

on:
  push:
    branches: [main]
    tags: ['v[0-9]*']
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm ci
      - run: npm run typecheck
      - run: npm run generate -- --check
      - run: npm test
      - run: npm run verify

  publish:
    if: github.ref_type == 'tag'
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
          TOKEN: \${{ github.token }}
        run: |
          crane auth login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          # The name of an image must be in lower case.
          repository=$(tr '[:upper:]' '[:lower:]' <<< "$GITHUB_REPOSITORY")
          npm run build -- --image "$REGISTRY/$repository:$GITHUB_REF_NAME" --push
      - name: Release the manifests
        env:
          GH_TOKEN: \${{ github.token }}
          IS_PRERELEASE: \${{ contains(github.ref_name, '-') }}
        run: |
          # The release exists already if the tag was made on GitHub's release page.
          if gh release view "$GITHUB_REF_NAME" > /dev/null 2>&1; then
            gh release upload "$GITHUB_REF_NAME" dist/install.yml --clobber
          else
            url="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME/install.yml"
            gh release create "$GITHUB_REF_NAME" dist/install.yml --prerelease="$IS_PRERELEASE" \\
              --generate-notes --notes "    kubectl apply --server-side -f $url"
          fi
`
