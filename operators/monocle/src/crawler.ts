import type { BodyOf, ObjectOf } from 'setpoint'
import type { Deployment, Secret } from 'setpoint/kinds'
import type { Instance } from './instance.ts'
import { labelsOf } from './names.ts'
import { environment, monoclePod, serving } from './pod.ts'
import { hasEnded } from './survey.ts'

/** One crawler, and never two at once. */
export function crawlerDeployment(instance: Instance, secret: ObjectOf<typeof Secret>): BodyOf<typeof Deployment> {
  const { name, names, spec, images, found } = instance
  const labels = labelsOf(name, 'crawler')
  const container = {
    name: 'crawler',
    image: images.crawler,
    command: ['monocle', 'crawler'],
    env: environment({ MONOCLE_PUBLIC_URL: `http://${names.api}:8080` }),
    ...serving('/health', 9001, 600),
  }
  const requests = { cpu: '50m', memory: '128Mi' }
  // The pod of a deleted Deployment outlives it, and the new Deployment would not wait.
  const isLingering = !found.crawler?.spec?.replicas && !found.pods.crawler.every(hasEnded)
  return {
    metadata: { labels },
    spec: {
      replicas: isLingering ? 0 : 1,
      strategy: { type: 'Recreate' },
      selector: { matchLabels: labels },
      template: monoclePod(instance, { tier: 'crawler', placement: spec.crawler, container, requests }, secret),
    },
  }
}
