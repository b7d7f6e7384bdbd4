import type { BodyOf, ObjectOf } from 'setpoint'
import type { Deployment, Secret } from 'setpoint/kinds'
import type { Spec } from './monocle.ts'
import { labelsOf, namesOf } from './names.ts'
import { hasEnded, type Observed } from './observe.ts'
import { environment, monoclePod, type PodSettings, serving } from './pod.ts'

/** One crawler, and never two at once. */
export function crawlerDeployment(
  name: string,
  spec: Spec,
  observed: Pick<Observed, 'crawler' | 'pods'>,
  { secret, ...settings }: PodSettings & { readonly secret: ObjectOf<typeof Secret> | undefined },
): BodyOf<typeof Deployment> {
  const labels = labelsOf(name, 'crawler')
  const container = {
    name: 'crawler',
    command: ['monocle', 'crawler'],
    env: environment({ MONOCLE_PUBLIC_URL: `http://${namesOf(name).api}:8080` }),
    ...serving('/health', 9001, 600),
  }
  const requests = { cpu: '50m', memory: '128Mi' }
  // The pod of a deleted Deployment outlives it, and the new Deployment would start a second crawler beside it.
  const isLingering = !observed.crawler?.spec?.replicas && !observed.pods.crawler.every(hasEnded)
  return {
    metadata: { labels },
    spec: {
      replicas: isLingering ? 0 : 1,
      strategy: { type: 'Recreate' },
      selector: { matchLabels: labels },
      template: monoclePod(
        name,
        spec,
        { ...settings, tier: 'crawler', options: spec.crawler, container, requests },
        secret,
      ),
    },
  }
}
