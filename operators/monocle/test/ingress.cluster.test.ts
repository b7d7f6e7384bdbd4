import { Ingress } from 'setpoint/kinds'
import { expect, test } from 'vitest'
import { Monocle } from '../src/monocle.ts'
import { containerOf, installed, variables } from './fixtures/scene.ts'

test('an Ingress gives the public URL, follows edits, returns when deleted and goes when unset', async () => {
  const ingress = { host: 'a.example.com', className: 'nginx', tlsSecretName: 'tls', annotations: { issuer: 'acme' } }
  await using t = await installed({ ingress })
  const url = async () => variables(await containerOf(t, 'm-api')).MONOCLE_PUBLIC_URL
  const paths = [{ path: '/', pathType: 'Prefix', backend: { service: { name: 'm-api', port: { number: 8080 } } } }]
  expect(await t.get(Ingress, 'm-api-ingress')).toMatchObject({
    metadata: { annotations: ingress.annotations },
    spec: {
      ingressClassName: 'nginx',
      tls: [{ hosts: ['a.example.com'], secretName: 'tls' }],
      rules: [{ host: 'a.example.com', http: { paths } }],
    },
  })
  expect(await url()).toBe('https://a.example.com')

  await t.apply(Monocle, 'm', { spec: { ingress: { host: 'b.example.com' }, FQDN: 'old.example.com' } })
  await t.ready(Monocle, 'm')
  const { metadata, spec } = await t.get(Ingress, 'm-api-ingress')
  expect(spec).toEqual({ rules: [{ host: 'b.example.com', http: { paths } }] })
  expect(metadata.annotations).not.toHaveProperty('issuer')
  expect(await url()).toBe('http://b.example.com')

  await t.delete(Ingress, 'm-api-ingress')
  await t.waitFor(Ingress, 'm-api-ingress')
  await t.apply(Monocle, 'm', {})
  await t.gone(Ingress, 'm-api-ingress')
  expect(await url()).toBe('http://localhost:8090')
})
