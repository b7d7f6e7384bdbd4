import { execFile } from 'node:child_process'
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { median, percentile } from './samples.ts'

function bench(args, signal) {
  return new Promise((resolve) =>
    execFile(process.execPath, [join(import.meta.dirname, 'run.js'), ...args], { signal }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  )
}

test.runIf(process.platform === 'linux')('a tiny run measures every row', { timeout: 480_000 }, async ({ signal }) => {
  const out = await mkdtemp(join(tmpdir(), 'setpoint-bench-'))
  onTestFinished(() => rm(out, { recursive: true }))
  const { code, stdout, stderr } = await bench(['--tiny', '--out', out], signal)
  expect(code, stderr).toBe(0)
  expect(stdout.match(/^### /gm)).toHaveLength(7)
  expect(stdout).not.toMatch(/NaN|undefined|∞/)

  const results = JSON.parse(await readFile(join(out, 'results.json'), 'utf8'))
  // Each Website has three children and a status.
  expect(results.websites.lines[0].samples.requests[0]).toBeGreaterThanOrEqual(40)
  expect(results.websites.lines[0].samples.restartWrites).toEqual([0])
  const { installWrites, ...later } = results.monocle.lines[0].samples
  // A count of zero means something only if writes are seen at all.
  expect(installWrites[0]).toBeGreaterThan(0)
  expect(later).toMatchObject({ resyncWrites: [0], restartWrites: [0], unrepaired: [0] })
  const chart = await readFile(join(out, 'chart.svg'), 'utf8')
  expect(chart).toContain('>Setpoint</text>')
  expect(chart).not.toMatch(/NaN|undefined/)
})

test('names the rows when given an unknown one', async ({ signal }) => {
  const { code, stderr } = await bench(['--tiny', 'cash'], signal)
  expect(code).toBe(1)
  expect(stderr).toMatch(/no row "cash".*Rows: websites, /s)
})

test('summarises samples by rank', () => {
  const hundred = Array.from({ length: 100 }, (_, i) => 100 - i)
  expect([percentile(hundred, 0), percentile(hundred, 99), percentile([7], 99)]).toEqual([1, 99, 7])
  expect([median([10, 9, 100]), median([4, 1, 3, 2]), median([])]).toEqual([10, 2.5, NaN])
})
