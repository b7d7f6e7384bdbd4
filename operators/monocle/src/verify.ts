import { ConfigMap, PersistentVolumeClaim, Secret, StatefulSet } from 'setpoint/kinds'
import { defineVerification, type FieldAdvice } from 'setpoint/testing'
import { goInstall } from '../test/fixtures/go-install.ts'
import { cannedSearch, makeClaim } from '../test/fixtures/search.ts'
import { Monocle } from './monocle.ts'

const OWN = "The tokens and the config are the administrator's data."
const keptImage = { exempt: 'An instance keeps its image when the spec stops naming one.' }

function placement(component: string): Record<string, FieldAdvice> {
  const spread = { maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable: 'ScheduleAnyway' }
  const apart = { weight: 1, podAffinityTerm: { topologyKey: 'zone' } }
  const examples = {
    resources: { requests: { cpu: '1' }, limits: { memory: '4Gi' } },
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    tolerations: [{ key: 'dedicated', operator: 'Exists' }],
    affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [apart] } },
    topologySpreadConstraints: [spread],
    priorityClassName: 'system-cluster-critical',
    env: [{ name: 'TZ', value: 'UTC' }],
    volumes: [{ name: 'scratch', emptyDir: {} }],
    podAnnotations: { 'example.com/team': 'reviews' },
  }
  const mounted = component === 'elasticsearch' ? 'monocle-sample-elastic-data-volume' : 'config'
  const volumeMounts = [{ name: mounted, mountPath: '/mnt' }]
  return Object.fromEntries(
    Object.entries({ ...examples, volumeMounts }).map(([field, example]) => [
      `Monocle.spec.${component}.${field}`,
      { example },
    ]),
  )
}

export default defineVerification({
  scenarios: {
    install: {
      samples: ['monocle.yaml'],
      steps: {
        'edit the Secret': (t) =>
          t.patch(Secret, 'monocle-sample-api', { stringData: { GITHUB_TOKEN: 'a-new-token' } }),
        'edit the config': (t) =>
          t.patch(ConfigMap, 'monocle-sample-api', {
            data: { 'config.yaml': 'workspaces: [{ name: team, crawlers: [] }]' },
          }),
      },
    },
    upgrade: {
      samples: ['monocle.yaml'],
      steps: {
        'change the image': (t) =>
          t.patch(Monocle, 'monocle-sample', { spec: { image: 'quay.io/change-metrics/monocle:1.12.0' } }),
      },
    },
    backup: {
      samples: [],
      async before(t) {
        cannedSearch(t)
        await makeClaim(t)
        await t.apply(Monocle, 'm', { spec: { backup: { claim: 'backups', keep: 1 } } })
      },
    },
    takeover: { before: (t) => goInstall(t) },
  },
  fields: {
    'Monocle.spec.image': keptImage,
    'Monocle.spec.elasticsearch.image': keptImage,
    'Monocle.spec.storageSize': { exempt: 'A claim cannot shrink.' },
    'Monocle.spec.storageClassName': { exempt: 'A claim cannot change its class.' },
    'Monocle.spec.restoreFrom': { exempt: 'Only a new instance can be restored.' },
    'Monocle.spec.backup': { exempt: 'Backups stay when the spec stops asking for more.' },
    'Monocle.spec.publicURL': { example: 'https://monocle.example.com' },
    'Monocle.spec.monoclePublicURL': { example: 'http://localhost:8090' },
    'Monocle.spec.FQDN': { example: 'monocle.example.com' },
    'Monocle.spec.elasticsearch.heap': { example: '1g' },
    'Monocle.spec.elasticsearch.url': { example: 'http://search:9200' },
    ...placement('api'),
    ...placement('crawler'),
    ...placement('elasticsearch'),
  },
  ignore: [
    {
      kind: StatefulSet,
      path: 'spec.volumeClaimTemplates[0].spec.storageClassName',
      reason: 'A StatefulSet that is made over an existing claim names the class that the claim got.',
    },
  ],
  stays: [
    { kind: PersistentVolumeClaim, reason: 'The index outlives the instance.' },
    { kind: Secret, name: 'monocle-sample-api', reason: OWN },
    { kind: Secret, name: 'm-api', reason: OWN },
    { kind: ConfigMap, reason: OWN },
  ],
})
