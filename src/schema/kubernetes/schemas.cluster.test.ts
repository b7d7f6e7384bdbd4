import { beforeAll, test } from 'vitest'
import { z } from 'zod'
import { Deployment } from '../../kinds/index.ts'
import { testCluster } from '../../testing/cluster.ts'
import { crdOf } from '../crd.ts'
import { kindOf } from '../fixtures/kinds.ts'
import { immutable, withRule } from '../index.ts'
import { validateSpec } from '../validate.ts'
import * as schemas from './index.ts'

const { compactJobTemplateSpec, compactPodTemplateSpec, duration, jobTemplateSpec, podTemplateSpec } = schemas
const cluster = await testCluster()
const { client } = cluster
const namespace = await cluster.namespace()
const group = 'schemas.example.com'

const App = kindOf(
  z
    .object({
      template: podTemplateSpec,
      compact: compactPodTemplateSpec,
      fixed: immutable(podTemplateSpec),
      interval: withRule(duration, { rule: "duration(self) <= duration('24h')", message: 'is over a day' }),
    })
    .partial(),
  { group, kind: 'App', rules: [{ rule: 'self.metadata.name != "reserved"', message: 'is reserved' }] },
)

const kubectlApply = (object: object, ...flags: string[]) =>
  cluster.kubectl(['apply', '--filename', '-', ...flags], JSON.stringify(object))
const manifest = (name: string, spec: object) => ({
  apiVersion: App.apiVersion,
  kind: App.kind,
  metadata: { name, namespace },
  spec,
})
const withContainer = (more: object) => ({ spec: { containers: [{ name: 'main', ...more }] } })

/** As `kubectl create --dry-run` and Helm charts write one, with nulls, empty objects and empty strings. */
const template = (port: object = {}) => ({
  metadata: { creationTimestamp: null, labels: { app: 'a' }, annotations: { 'example.com/note': 'kept' } },
  spec: {
    securityContext: {},
    imagePullSecrets: [{ name: 'registry' }],
    nodeSelector: { zone: 'none' },
    tolerations: [{ operator: 'Exists', effect: '' }],
    affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1 }] } },
    initContainers: [{ name: 'init', image: 'busybox', resources: {}, imagePullPolicy: '' }],
    containers: [
      {
        name: 'main',
        image: 'nginx',
        ports: [
          { containerPort: 53, name: 'dns', ...port },
          { containerPort: 53, protocol: 'UDP' },
        ],
        env: [
          { name: 'B', valueFrom: { secretKeyRef: { name: 's', key: 'k' } } },
          { name: 'A', value: '$(B)' },
        ],
        resources: { requests: { cpu: '0.5', memory: '1.5Gi' }, limits: { cpu: 2 } },
        readinessProbe: { httpGet: { port: 'dns' } },
        livenessProbe: { tcpSocket: { port: 53 } },
        volumeMounts: [{ name: 'config', mountPath: '/config' }],
      },
    ],
    volumes: [
      { name: 'config', configMap: { name: 'c', defaultMode: 0o440 } },
      { name: 'scratch', emptyDir: {} },
    ],
  },
})

beforeAll(() => cluster.installCrds(App))

test.concurrent.for<[object, RegExp]>([
  [{ template: 'banana' }, /spec\.template.*(must be of type object|expected map)/],
  [{ template: { spec: { containers: [], securityContxt: {} } } }, /spec\.template\.spec\.securityContxt/],
  [{ template: withContainer({ securityContxt: {} }) }, /containers\[.*\]\.securityContxt/],
  [{ compact: withContainer({ securityContxt: {} }) }, /containers\[.*\]\.securityContxt/],
  [{ template: { metadata: { lables: {} } } }, /metadata\.lables/],
  [{ template: { spec: {} } }, /spec\.containers: Required value/],
  [{ template: withContainer({ imagePullPolicy: 'always' }) }, /imagePullPolicy: Unsupported value: "always"/],
  [{ template: withContainer({ resources: { limits: { memory: '1GB' } } }) }, /limits\.memory: Invalid value/],
  [{ template: withContainer({ ports: [{ containerPort: '80' }] }) }, /containerPort/],
  [{ template: withContainer({ env: [{ name: 'A' }, { name: 'A' }] }) }, /env.*[Dd]uplicate/],
  [{ template: { spec: { containers: [], ephemeralContainers: [{}] } } }, /ephemeralContainers: Too many/],
  [{ interval: '1d' }, /spec\.interval: Invalid value/],
  [{ interval: '-5m' }, /spec\.interval: Invalid value/],
  [{ interval: '24h0m1s' }, /spec\.interval: .*is over a day/],
])('%j is refused by name', async ([spec, message], { expect }) => {
  await expect(kubectlApply(manifest('bad', spec))).rejects.toThrow(message)
  await expect(kubectlApply(manifest('bad', spec), '--server-side')).rejects.toThrow(message)
})

test.concurrent.for([
  ['template', '--server-side=false'],
  ['template', '--server-side=true'],
  ['compact', '--server-side=true'],
])('a real %s is stored whole with %s, and passing it on rolls no pod', async ([field, flag], { expect }) => {
  const name = `${field}-${flag.split('=')[1]}`
  await kubectlApply(manifest(name, { [field]: template(), interval: '1h30m0.5µs' }), flag)
  const app = await client.get(App, { name, namespace })
  const { metadata, spec } = template({ protocol: 'TCP' })
  // The client-side apply of a recent kubectl drops nulls before it sends anything.
  const creationTimestamp = flag.endsWith('true') || 'creationTimestamp' in app.spec[field].metadata ? null : undefined
  expect(app.spec[field]).toEqual({ metadata: { ...metadata, creationTimestamp }, spec })
  expect(validateSpec(App, app)).toBeUndefined()

  const deploy = (template: object) =>
    client.apply(Deployment, {
      metadata: { name, namespace },
      spec: { replicas: 0, selector: { matchLabels: { app: 'a' } }, template },
    })
  const direct = await deploy(template())
  const passedOn = await deploy(app.spec[field])
  expect(passedOn.spec).toEqual(direct.spec)
  expect(passedOn.metadata.generation).toBe(1)
})

test.concurrent('server-side apply merges containers, variables and ports by key', async ({ expect }) => {
  const apply = (manager: string, ...containers: object[]) =>
    kubectlApply(
      manifest('merged', { template: { spec: { containers } } }),
      '--server-side',
      `--field-manager=${manager}`,
    )
  await apply('one', { name: 'main', env: [{ name: 'A' }], ports: [{ containerPort: 80 }] })
  await apply(
    'two',
    { name: 'main', env: [{ name: 'B' }], ports: [{ containerPort: 80, name: 'http' }] },
    { name: 'x' },
  )
  expect((await client.get(App, { name: 'merged', namespace })).spec.template.spec.containers).toEqual([
    {
      name: 'main',
      env: [{ name: 'A' }, { name: 'B' }],
      ports: [{ containerPort: 80, name: 'http', protocol: 'TCP' }],
    },
    { name: 'x' },
  ])
})

const times = (count: number, schema: z.ZodType) =>
  z.object(Object.fromEntries(Array.from({ length: count }, (_, i) => [`template${i}`, schema.optional()])))
const parts = Object.entries(schemas).filter(([name]) => !/^(compact|job|pod(Template)?Spec)/.test(name))

test.concurrent.for<[string, z.ZodType[]]>([
  ['TwoVersions', [times(2, jobTemplateSpec), times(2, jobTemplateSpec)]],
  ['FiveJobs', [times(5, z.array(jobTemplateSpec))]],
  ['TenCompactJobs', [times(5, compactJobTemplateSpec), times(5, compactJobTemplateSpec)]],
  ['EveryPart', [z.object(Object.fromEntries(parts))]],
])('the CRD of %s installs with plain kubectl apply', async ([kind, specs], { expect }) => {
  const crd = crdOf(specs.map((spec, i) => kindOf(spec, { group, kind, version: `v${i + 1}` })))
  expect(await kubectlApply(crd)).toMatch(/created|configured|unchanged/)
  // A CRD of this size slows the shared API server's OpenAPI down.
  await cluster.kubectl(['delete', 'crd', crd.metadata.name, '--wait=false'])
})
