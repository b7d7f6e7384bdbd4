import { expect, test } from 'vitest'
import { heapLimitProblem } from './heap-limit.ts'

const pod = { KUBERNETES_SERVICE_HOST: '10.0.0.1', NODE_OPTIONS: '--max-old-space-size=192' }
const MIB = 2 ** 20

test('names the heap size to set when the memory limit was changed without it', () => {
  expect(heapLimitProblem(pod, 1024 * MIB)).toContain('--max-old-space-size=768')
  expect(heapLimitProblem(pod, 128 * MIB)).toContain('--max-old-space-size=96')
})

test('says nothing when they fit, when either is absent, or outside a pod', () => {
  for (const limit of [256 * MIB, 0, undefined, 2 ** 63]) expect(heapLimitProblem(pod, limit)).toBeUndefined()
  for (const name of Object.keys(pod)) expect(heapLimitProblem({ ...pod, [name]: '' }, 1024 * MIB)).toBeUndefined()
})
