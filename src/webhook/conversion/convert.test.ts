import { expect, test } from 'vitest'
import { z } from 'zod'
import { defineConversion, defineKind } from '../../index.ts'
import { groupVersions } from './conversion.ts'
import { convert } from './convert.ts'

test('a converted object holds only what its version can, or the API server would erase its managedFields', () => {
  const kind = (version, more, size) =>
    defineKind({
      group: 'example.com',
      version,
      kind: 'Site',
      spec: z.object({ ports: z.array(z.object({ name: z.string(), ...more })), free: z.looseObject({}) }),
      status: z.object({ phase: z.string(), size, ...more }),
    })
  const [Old, Site] = [kind('v1beta1', {}, z.string()), kind('v1', { url: z.string() }, z.int())]
  const same = ({ spec }) => ({ spec })
  const [versions] = groupVersions([], [defineConversion(Old, Site, { up: same, down: same })])
  const site = {
    apiVersion: Site.apiVersion,
    kind: 'Site',
    metadata: { name: 'a' },
    spec: { ports: [{ name: 'http', url: 'u' }], free: { any: { thing: 1 } } },
    status: { phase: 'Up', size: 1, url: 'u', observedGeneration: 1 },
  }
  const old = convert(versions, site, Old.apiVersion)
  expect(convert(versions, old, Site.apiVersion)).toMatchObject({ spec: site.spec, status: site.status })
  expect(old).toEqual({
    ...site,
    apiVersion: Old.apiVersion,
    metadata: { name: 'a', annotations: expect.any(Object) },
    spec: { ports: [{ name: 'http' }], free: site.spec.free },
    status: { phase: 'Up', observedGeneration: 1 },
  })
})
