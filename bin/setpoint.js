#!/usr/bin/env node
// Committed, so that npm can link the command before dist/ has been compiled.
await import('../dist/cli/main.js')
