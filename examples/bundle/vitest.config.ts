import { defineConfig } from 'vitest/config'

// The first test starts a real control plane, and the first run ever downloads it.
export default defineConfig({ test: { testTimeout: 300_000, hookTimeout: 300_000 } })
