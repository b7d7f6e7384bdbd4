import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['e2e/*.e2e.test.ts'],
    globalSetup: ['e2e/fixtures/global-setup.ts'],
    // The files share one node, and some install the same CRDs.
    fileParallelism: false,
    testTimeout: 300_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 120_000 } },
    server: { deps: { external: [/\/dist\//] } },
  },
})
