/** The metrics of controller-runtime and its work queue, under their names and labels. Every series starts at zero. */
import { Counter, exponentialBuckets, Gauge, Histogram, type Registry } from 'prom-client'
import type { Fight, ReconcileReport } from '../api/report.ts'

/** What a loop reports as it goes. Times are in milliseconds. */
export interface LoopMetrics {
  added(): void
  retried(): void
  dequeued(waited: number): void
  timedOut(): void
  finished(result: ReconcileReport['result'], duration: number): void
}

export interface MeasuredLoop {
  readonly name: string
  readonly concurrency: number
  depth(): number
  ages(): number[]
  held(): Record<string, number>
}

const RESULTS = {
  success: 'success',
  requeue: 'requeue_after',
  waiting: 'requeue',
  error: 'error',
  stalled: 'error',
} as const
const RECONCILE_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60]

/** Fields can hold users' keys, so the number of series is bounded. */
const MOST_FIGHT_SERIES = 100

export function createFightCounter(registry: Registry): (controller: string, fight: Fight) => void {
  const counter = new Counter({
    name: 'setpoint_fights_total',
    help: 'Writes to a child that undid the same change once more, or that admission rewrote.',
    labelNames: ['controller', 'kind', 'against', 'field'],
    registers: [registry],
  })
  const series = new Set<string>()
  return (controller, { child, against, fields: [field = ''] }) => {
    const id = JSON.stringify([controller, child.kind.kind, against, field])
    if (series.size < MOST_FIGHT_SERIES) series.add(id)
    const other = series.has(id) ? { against, field } : { against: '__other__', field: '__other__' }
    counter.inc({ controller, kind: child.kind.kind, ...other })
  }
}

/** Registers the metrics, and returns the function that adds a loop to them. */
export function createLoopMetrics(registry: Registry): (loop: MeasuredLoop) => LoopMetrics {
  const loops: MeasuredLoop[] = []
  const config = (
    name: string,
    help: string,
  ): { name: string; help: string; labelNames: string[]; registers: Registry[] } => ({
    name,
    help,
    labelNames: name.startsWith('workqueue_') ? ['name', 'controller'] : ['controller'],
    registers: [registry],
  })
  const gauge = (name: string, help: string, read: (loop: MeasuredLoop) => number): Gauge => {
    const options = config(name, help)
    return new Gauge({
      ...options,
      collect() {
        for (const loop of loops) this.labels(...options.labelNames.map(() => loop.name)).set(read(loop))
      },
    })
  }
  const queueHistogram = (name: string, help: string): Histogram =>
    new Histogram({
      ...config(name, help),
      buckets: exponentialBuckets(1e-4, 10, 8).map((each) => Number(each.toPrecision(1))),
    })

  const total = new Counter({
    ...config('controller_runtime_reconcile_total', 'Reconciles, by result.'),
    labelNames: ['controller', 'result'],
  })
  const errors = new Counter(config('controller_runtime_reconcile_errors_total', 'Reconciles that failed.'))
  const terminal = new Counter(
    config('controller_runtime_terminal_reconcile_errors_total', 'Reconciles that left their object stalled.'),
  )
  const timeouts = new Counter(
    config('controller_runtime_reconcile_timeouts_total', 'Reconciles that ran past their timeout.'),
  )
  const time = new Histogram({
    ...config('controller_runtime_reconcile_time_seconds', 'How long reconciles take.'),
    buckets: RECONCILE_BUCKETS,
  })
  const adds = new Counter(config('workqueue_adds_total', 'Entries added to the queue.'))
  const retries = new Counter(config('workqueue_retries_total', 'Retries and requeues planned.'))
  const queued = queueHistogram('workqueue_queue_duration_seconds', 'How long entries wait for their turn.')
  const worked = queueHistogram('workqueue_work_duration_seconds', 'How long entries take to process.')
  gauge('controller_runtime_active_workers', 'Reconciles now running.', (loop) => loop.ages().length)
  gauge('controller_runtime_max_concurrent_reconciles', 'Reconciles that may run at once.', (loop) => loop.concurrency)
  gauge('workqueue_depth', 'Entries that wait for their turn.', (loop) => loop.depth())
  gauge(
    'workqueue_unfinished_work_seconds',
    'The summed age of the running reconciles.',
    (loop) => loop.ages().reduce((sum, age) => sum + age, 0) / 1000,
  )
  gauge(
    'workqueue_longest_running_processor_seconds',
    'The age of the oldest running reconcile.',
    (loop) => Math.max(0, ...loop.ages()) / 1000,
  )
  registry.registerMetric(
    new Gauge({
      name: 'setpoint_held_objects',
      help: 'Objects that are paused, or that wait for their turn in an upgrade.',
      labelNames: ['controller', 'reason'],
      registers: [],
      collect() {
        for (const loop of loops)
          for (const [reason, count] of Object.entries(loop.held())) this.set({ controller: loop.name, reason }, count)
      },
    }),
  )

  return (loop) => {
    loops.push(loop)
    const own = { controller: loop.name }
    const queue = { name: loop.name, ...own }
    for (const result of Object.values(RESULTS)) total.inc({ ...own, result }, 0)
    for (const counter of [errors, terminal, timeouts]) counter.inc(own, 0)
    for (const counter of [adds, retries]) counter.inc(queue, 0)
    for (const histogram of [queued, worked]) histogram.zero(queue)
    time.zero(own)
    return {
      added: () => adds.inc(queue),
      retried: () => retries.inc(queue),
      dequeued: (waited) => queued.observe(queue, waited / 1000),
      timedOut: () => timeouts.inc(own),
      finished(result, duration) {
        total.inc({ ...own, result: RESULTS[result] })
        if (RESULTS[result] === 'error') errors.inc(own)
        if (result === 'stalled') terminal.inc(own)
        time.observe(own, duration / 1000)
        worked.observe(queue, duration / 1000)
      },
    }
  }
}
