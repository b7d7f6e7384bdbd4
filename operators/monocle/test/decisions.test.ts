import { expect, test } from 'vitest'
import { publicUrl } from '../src/exposure.ts'
import { chooseImages } from '../src/images.ts'
import { rolloutOf } from '../src/rollout.ts'

const observed = {
  isNew: true,
  awaitsRestore: false,
  routesServed: false,
  pods: { elastic: [], api: [], crawler: [], 'update-idents': [] },
}

test('two different URLs that the Go operator stored are refused, and empty fields count as unset', () => {
  const stored = (spec: object) => ({ url: publicUrl(spec, observed), ...chooseImages(spec, {}, observed) })
  expect(() => stored({ publicURL: 'http://a', monoclePublicURL: 'http://b' })).toThrow('spec.publicURL')
  expect(stored({ publicURL: '', monoclePublicURL: 'http://b', image: '' })).toMatchObject({
    url: 'http://b',
    images: { api: 'quay.io/change-metrics/monocle:1.11.2' },
  })
})

test("with both a Route and an Ingress, the URL is the Route's only where Routes are served", () => {
  const spec = { route: { host: 'route.example.com' }, ingress: { host: 'ingress.example.com' } }
  expect(publicUrl(spec, { routesServed: true })).toBe('https://route.example.com')
  expect(publicUrl(spec, { routesServed: false })).toBe('http://ingress.example.com')
})

test('a rollout past its deadline stalls, until the Deployment is edited', () => {
  const conditions = [
    { type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded', message: 'timed out' },
  ]
  const at = (generation: number) => {
    const status = { observedGeneration: 1, conditions }
    const deployment = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { generation },
      spec: { replicas: 1, template: {} },
      status,
    }
    return rolloutOf('m-api', deployment as never, [])
  }
  expect(at(1)).toMatchObject({ severity: 'stalled', reason: 'ProgressDeadlineExceeded' })
  expect(at(2).reason).toBe('RollingOut')
})
