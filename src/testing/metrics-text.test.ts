import fc from 'fast-check'
import { Gauge, Registry } from 'prom-client'
import { expect, test } from 'vitest'
import { parseSeries } from './metrics-text.ts'

test('reads back every label and value that prom-client writes', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\\n\rn{}, =a\u2028é'.split('')) })
  const value = fc.oneof(fc.integer(), fc.constantFrom(0.25, 1e21, Infinity, -Infinity))
  const property = fc.asyncProperty(text, text, value, async (a, b, value) => {
    const registry = new Registry()
    new Gauge({ name: 'size', help: 'Size 1', labelNames: ['a', 'b'], registers: [registry] }).set({ a, b }, value)
    expect(parseSeries(await registry.metrics())).toEqual([{ name: 'size', labels: { a, b }, value }])
  })
  await fc.assert(property, { seed: 1 })
})
