/** The names and labels of an instance's objects. The names are the Go operator's. */
import type { ObjectOf } from 'setpoint'
import type { Pod } from 'setpoint/kinds'
import type { Spec } from './monocle.ts'

export type Tier = 'elastic' | 'api' | 'crawler' | 'update-idents'

export type Names = Readonly<
  Record<'elastic' | 'api' | 'crawler' | 'job' | 'login' | 'bridge' | 'volume' | 'claim' | 'ingress' | 'route', string>
>

/** On every pod and claim, the Go operator's included, so only those are watched. */
export const APP: Readonly<Record<string, string>> = { app: 'monocle' }
export const INSTANCE: string = 'app.kubernetes.io/instance'

export function namesOf(name: string): Names {
  return {
    elastic: `${name}-elastic`,
    api: `${name}-api`,
    crawler: `${name}-crawler`,
    job: `${name}-update-idents`,
    login: `${name}-login`,
    bridge: `${name}-api-takeover`,
    volume: `${name}-elastic-data-volume`,
    claim: `${name}-elastic-data-volume-${name}-elastic-0`,
    ingress: `${name}-api-ingress`,
    route: `${name}-api-route`,
  }
}

/** The Secret that holds the environment of Monocle's processes. */
export function secretNameOf(name: string, spec: Spec): string {
  return spec.secretName ?? namesOf(name).api
}

/** Where the API and the Job reach Elasticsearch. */
export function elasticUrlOf(name: string, spec: Spec): string {
  return spec.elasticsearch?.url || `http://${namesOf(name).elastic}:9200`
}

/** The labels of one instance's objects, and with a tier the selector of one workload. */
export function labelsOf(name: string, tier?: Tier): Record<string, string> {
  return { ...APP, [INSTANCE]: name, ...(tier && { tier }) }
}

/** The instance that a pod belongs to. The Go operator's pods have no such label, so their `generateName` is used. */
export function instanceOf({ metadata: { labels = {}, generateName = '' } }: ObjectOf<typeof Pod>): string | undefined {
  const suffix = `-${[labels.tier, labels['pod-template-hash']].filter(Boolean).join('-')}-`
  return labels[INSTANCE] ?? (generateName.endsWith(suffix) ? generateName.slice(0, -suffix.length) : undefined)
}
