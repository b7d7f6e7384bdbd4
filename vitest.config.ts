import { defineConfig } from 'vitest/config'

const exclude = ['**/node_modules/**', '**/dist/**', '**/fixtures/**']
const folders = '{src,scripts,bench,operators,examples}'

export default defineConfig({
  test: {
    maxWorkers: 2,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000 } },
    // Operators import the compiled package, which Node should load as it does for users.
    server: { deps: { external: [/\/dist\//] } },
    projects: [
      {
        extends: true,
        test: { name: 'unit', include: [`${folders}/**/*.test.ts`], exclude: [...exclude, '**/*.cluster.test.ts'] },
      },
      {
        extends: true,
        test: {
          name: 'cluster',
          include: [`${folders}/**/*.cluster.test.ts`],
          exclude,
          globalSetup: ['src/testing/fixtures/global-setup.ts'],
        },
      },
      {
        extends: true,
        test: {
          name: 'types',
          include: [],
          typecheck: {
            enabled: true,
            only: true,
            include: [`${folders}/**/*.test-d.ts`],
            exclude,
            tsconfig: 'tsconfig.type-tests.json',
          },
        },
      },
    ],
  },
})
