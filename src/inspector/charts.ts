/** Samples the operator's registry for the metrics view: as seldom as a scraper would, and often only while someone looks. */
import { setTimeout as sleep } from 'node:timers/promises'
import type { Registry } from 'prom-client'
import { messageOf } from '../resource/errors.ts'
import { clip, type Redact } from './diff.ts'
import { Series } from './series.ts'
import type { Chart, Metrics } from './wire.ts'

const UNWATCHED_INTERVAL = 15_000
/** The page asks each second, so this samples at every other request. */
const SHORTEST_INTERVAL = 1500
/** An answer waits no longer than this for a metric's `collect`. */
const PATIENCE = 250
const MOST_OWN_CHARTS = 24

/** By metric, its title and the label to draw it by. */
const ENGINE: ReadonlyMap<string, readonly [title: string, by?: string]> = new Map([
  ['controller_runtime_reconcile_total', ['Reconciles', 'controller']],
  ['controller_runtime_reconcile_errors_total', ['Errors', 'controller']],
  ['workqueue_depth', ['Queue', 'controller']],
  ['controller_runtime_reconcile_time_seconds', ['Time to reconcile', 'controller']],
  ['rest_client_requests_total', ['Requests to the API server', 'method']],
  ['process_resident_memory_bytes', ['Memory']],
])

/** Whatever else is in the registry is the author's. */
const BUILT_IN = /^(controller_runtime|workqueue|rest_client|leader_election|setpoint|process|nodejs)_/

const SHOWS: Partial<Record<string, Chart['shows']>> = { gauge: 'value', counter: 'rate' }

interface Sampled {
  readonly series: Series
  readonly help: string
  problem?: string
  /** A `collect` that hangs is not called again. */
  isCollecting?: boolean
}

export class Charts {
  readonly #registry: Registry
  readonly #redact: Redact
  readonly #sampled: Map<string, Sampled> = new Map()
  readonly #timer: NodeJS.Timeout = setInterval(() => void this.#sample(), UNWATCHED_INTERVAL).unref()
  #sampledAt: number = -Infinity
  #more: number = 0

  constructor(registry: Registry, redact: Redact) {
    this.#registry = registry
    this.#redact = redact
    void this.#sample()
  }

  async read(): Promise<Pick<Metrics, 'own' | 'moreOwn' | 'engine'>> {
    await Promise.race([this.#sample(), sleep(PATIENCE, undefined, { ref: false })])
    const chartOf = (name: string): Chart[] => {
      const { series, help = '', problem } = this.#sampled.get(name) ?? {}
      const [title] = ENGINE.get(name) ?? []
      return series ? [{ name, title: title ?? name, help: title ? name : help, problem, ...series.shown }] : []
    }
    const own = [...this.#sampled.keys()].filter((name) => !ENGINE.has(name))
    return { own: own.flatMap(chartOf), moreOwn: this.#more, engine: [...ENGINE.keys()].flatMap(chartOf) }
  }

  stop(): void {
    clearInterval(this.#timer)
  }

  async #sample(): Promise<void> {
    if (performance.now() - this.#sampledAt < SHORTEST_INTERVAL) return
    this.#sampledAt = performance.now()
    const all = this.#registry.getMetricsAsArray()
    const own = all.filter(({ name }) => !BUILT_IN.test(name))
    const chosen = [...own.slice(0, MOST_OWN_CHARTS), ...all.filter(({ name }) => ENGINE.has(name))]
    this.#more = Math.max(0, own.length - MOST_OWN_CHARTS)
    for (const name of this.#sampled.keys()) if (!chosen.some((each) => each.name === name)) this.#sampled.delete(name)
    for (const { name, help, type } of chosen) {
      if (this.#sampled.has(name)) continue
      const series = new Series(SHOWS[String(type)] ?? 'mean', this.#redact, ENGINE.get(name)?.[1])
      this.#sampled.set(name, { help, series })
    }
    await Promise.all([...this.#sampled].map(([name, sampled]) => this.#collect(name, sampled)))
  }

  async #collect(name: string, sampled: Sampled): Promise<void> {
    if (sampled.isCollecting) return void (sampled.problem = 'Its `collect` has not returned yet.')
    sampled.isCollecting = true
    try {
      const metric = await this.#registry.getSingleMetric(name)?.get()
      sampled.series.add(Date.now(), metric?.values ?? [])
      sampled.problem = undefined
    } catch (error) {
      sampled.series.add(Date.now(), [])
      sampled.problem = `Its \`collect\` threw: ${clip(this.#redact(messageOf(error)), 300)}`
    } finally {
      sampled.isCollecting = false
    }
  }
}
