import { execFile } from 'node:child_process'
import { expect, test } from 'vitest'
import { FAULTS } from './fleet.ts'

test('a short chaos run meets every fault and converges', { timeout: 480_000 }, async ({ signal }) => {
  const args = ['scripts/chaos.mjs', '--seed=335', '--interval=4', `--duration=${FAULTS.length * 4}`]
  const { code, output } = await new Promise((resolve) =>
    execFile(process.execPath, args, { signal }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, output: stdout + stderr }),
    ),
  )
  expect(code, output).toBe(0)
  for (const fault of FAULTS) expect(output).toContain(` s  ${fault}: `)
  expect(output).toMatch(/[1-9]\d* edits, [1-9]\d* deletes.*Passed/s)
})
