import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { Registry } from 'prom-client'
import type { Access } from '../client/config/access.ts'
import { clientFor } from '../client/connect.ts'
import { findAccess } from '../client/config/find-access.ts'
import { claimProcess, currentHome, type Home, markRunning, runAt } from '../client/config/home.ts'
import { chain } from '../client/interceptors.ts'
import { notingSecrets } from '../client/noting-secrets.ts'
import { whyIdle } from '../controller/api/access.ts'
import { Manager } from '../controller/runtime/manager.ts'
import { startElector } from '../lease/start.ts'
import { milliseconds } from '../resource/duration.ts'
import { ConfigError } from '../resource/errors.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import { isNamespaceName } from '../resource/names.ts'
import { Masker } from '../resource/secrets.ts'
import { formatLabels } from '../resource/selector.ts'
import type { ServiceHost } from '../services/service.ts'
import { createLogger } from '../telemetry/create-logger.ts'
import type { Logger } from '../telemetry/logger.ts'
import { operatorLogger } from '../telemetry/masked-logger.ts'
import { startTracing } from '../telemetry/start-tracing.ts'
import type { Tracing } from '../telemetry/tracing.ts'
import { type Address, listen, type Listening, parseAddress } from './address.ts'
import type { OperatorDeclaration } from './declaration.ts'
import { healthListener, metricsListener } from './endpoints.ts'
import type { RunningOperator, StartOptions } from './options.ts'
import { ownNamespace } from './own-namespace.ts'
import { observeRequests, registerProcessMetrics } from './process-metrics.ts'
import { loadInspector } from './serve-inspector.ts'
import { hostServices } from './services.ts'
import type { Task } from './task.ts'

/** Closes one thing that `start` opened. They run last to first. */
type Closer = () => Promise<void>

/** An operator's log, and what keeps the values of Secrets out of it. */
export interface Output {
  readonly log: Logger
  /** Knows the Secrets that the operator's code has read or written. */
  readonly masker: Masker
  /** Knows those that its own client has carried. */
  readonly cached: Masker
}

/** Runs work as the operator's code, so that a bare `connect()` in it finds the operator's cluster. */
type Enter = <T>(work: () => T) => T

interface Checked {
  readonly namespaces: readonly string[] | undefined
  readonly addresses: Readonly<
    Record<'metrics' | 'health' | 'inspector' | 'profiling' | 'webhooks', Address | undefined>
  >
  readonly shutdownTimeout: number
}

/** What is settled before any part of the operator starts. */
interface Prepared extends Checked, Output {
  readonly access: Access
  readonly services: ServiceHost
  readonly enter: Enter
  readonly closers: Closer[]
  readonly close: Closer
}

const READY_POLL = 10

export function outputOf(
  { publicSecretKeys }: OperatorDeclaration,
  { log, logLevel = 'info', logFormat }: StartOptions,
): Output {
  const sink = log ?? createLogger({ level: logLevel, format: logFormat ?? (process.stderr.isTTY ? 'text' : 'json') })
  const [masker, cached] = [new Masker(publicSecretKeys), new Masker(publicSecretKeys)]
  return { log: operatorLogger(sink, masker, cached), masker, cached }
}

function registerHome(
  access: Access,
  { wholeProcess, upstream }: StartOptions,
  masker: Masker,
  closers: Closer[],
): Enter {
  const home: Home = { access: () => Promise.resolve(access), upstream, masker }
  const markStopped = markRunning(home)
  closers.push(async () => markStopped())
  if (wholeProcess) claimProcess(home)
  // In a pod, a bare `connect()` finds the same ServiceAccount by itself.
  const isImplied = wholeProcess || (access.inPod && !currentHome())
  return (work) => (isImplied ? work() : runAt(home, work))
}

/** Resolves once the servers listen, whether or not the API server is up. If it rejects, nothing is left open. */
export async function startOperator(
  operator: OperatorDeclaration,
  options: StartOptions,
  output: Output = outputOf(operator, options),
): Promise<RunningOperator> {
  const closers: Closer[] = []
  const close = async (): Promise<void> => {
    const last = closers.pop()
    if (last) await last().finally(close)
  }
  try {
    const checked = checkOptions(operator, options)
    const services = hostServices(operator, { overrides: options.services, flags: options.flags }, output.log)
    const access = await findAccess(options)
    const enter = registerHome(access, options, output.masker, closers)
    return await enter(() =>
      assemble(operator, options, { ...checked, ...output, access, services, enter, closers, close }),
    )
  } catch (error) {
    await close()
    throw error
  }
}

async function assemble(
  operator: OperatorDeclaration,
  options: StartOptions,
  prepared: Prepared,
): Promise<RunningOperator> {
  const { namespaces, addresses, shutdownTimeout, log, cached, access, services, enter, closers, close } = prepared
  const { name, webhooks, middleware, interceptors = [], metrics = [], tasks = [] } = operator
  const { maxConcurrentRequests, shards } = options
  const registry = new Registry()
  const spans = await startTracing({ serviceName: name, log })
  // Every handler runs in a span. One that `trigger` wakes would otherwise count as its caller's code.
  const tracing: Tracing = { ...spans, span: (...args) => enter(() => spans.span(...args)) }
  closers.push(() => tracing.stop())
  const observer = observeRequests(registry, tracing)
  const plain = clientFor(access, { maxConcurrentRequests, log, observer, fieldManager: name, userAgent: name })
  const client = plain.intercept(chain([...interceptors, notingSecrets(cached)]))
  closers.push(() => client.close())
  const namespace = options.operatorNamespace ?? ownNamespace(name, access)
  const host = { operator: name, client, log, registry, tracing, services }

  registerProcessMetrics(registry)
  for (const metric of metrics) if (!('counted' in metric)) registry.registerMetric(metric)
  const inspector = await loadInspector(name, addresses.inspector, options)
  const lease =
    options.leaderElect || shards !== undefined
      ? {
          namespace: options.leaderElectionNamespace ?? namespace,
          id: options.leaderElectionId ?? operator.leaderElectionId ?? `${name}.setpoint.dev`,
        }
      : undefined
  const manager = new Manager({
    ...host,
    lease: lease && `${lease.namespace}/${lease.id}`,
    namespaces,
    namespaceSelector: options.namespaceSelector,
    middleware: [...(options.middleware ?? []), ...(middleware ?? [])],
    controllers: [...operator.controllers, ...operator.watchers],
    counts: metrics.filter((metric) => 'counted' in metric),
    pageSize: options.pageSize,
    sharded: shards !== undefined,
    clock: options.clock,
    onReconcile: inspector.onReconcile,
  })

  let stopping: Promise<void> | undefined
  let settle: (outcome: Promise<void>) => void
  const stopped = new Promise<void>((resolve) => (settle = resolve))
  stopped.catch(() => {})
  const stop = (cause?: Error): Promise<void> => {
    stopping ??= close()
    settle(stopping.then(() => cause && Promise.reject(cause)))
    return stopping
  }
  let webhookProblems = (): string[] => (addresses.webhooks && webhooks[0] ? ['The webhooks are not served yet.'] : [])
  const checks = [() => manager.cluster.cache.problems(), () => manager.elector.problems(), () => webhookProblems()]
  const ownProblems = (): string[] => (stopping ? ['The operator is stopping.'] : checks.flatMap((check) => check()))
  const problems = (): string[] => [...ownProblems(), ...(stopping ? [] : services.problems())]
  const needsNoConversion = (kind: Kind): boolean =>
    !webhooks.some((each) => each.type === 'conversion' && resourceName(each.kind) === resourceName(kind))
  // Leaves out what may be waiting for this pod's own conversions: those kinds' caches, and the election that follows them.
  // It also leaves out services, since an outside system that is down must not make a kind unreadable.
  const conversionProblems = (): string[] =>
    stopping || manager.cluster.cache.problems().length === 0
      ? ownProblems()
      : [...manager.cluster.cache.problems(needsNoConversion), ...webhookProblems()]

  const urls: Partial<Record<keyof typeof addresses, string>> = {}
  const opened = (server: keyof typeof addresses, listening: Listening): void => {
    urls[server] = listening.url
    closers.push(() => listening.close())
  }
  if (addresses.health) {
    const listener = healthListener({
      '/healthz': () => manager.stuck(),
      '/readyz': problems,
      '/readyz/conversion': conversionProblems,
    })
    opened('health', await listen(createServer(listener), 'health-probe-bind-address', addresses.health))
  }
  if (addresses.metrics) {
    const { metricsSecure, metricsCertPath: certPath } = options
    const listener = metricsListener(registry)
    const server = metricsSecure
      ? await (await import('./secure-metrics.ts')).secureMetrics({ ...host, certPath }, listener)
      : createServer(listener)
    opened('metrics', await listen(server, 'metrics-bind-address', addresses.metrics, metricsSecure ? 'https' : 'http'))
  }
  if (addresses.profiling)
    opened('profiling', await (await import('./profiling.ts')).serveProfiles(addresses.profiling))
  if (inspector.serve)
    opened('inspector', await inspector.serve({ manager, registry, redact: (text) => prepared.masker.mask(text) }))
  // Before the webhooks and the handlers, and so stopped after them.
  closers.push(() => services.stop())
  // Before the caches, which cannot list objects of an old version until conversion is served.
  if (addresses.webhooks && webhooks[0]) {
    const served = { address: addresses.webhooks, url: options.webhookUrl, certPath: options.webhookCertPath }
    const server = await webhooks[0].serve({ ...host, ...served, filter: options.webhookFilter, namespace, webhooks })
    opened('webhooks', { url: server.url, close: () => server.stop() })
    webhookProblems = () => server.problems()
  }

  closers.push(() => manager.cluster.cache.stop())
  if (lease) {
    const synced = manager.cluster.cache.synced()
    synced.catch(() => {})
    manager.elector = startElector({
      client: plain,
      log,
      registry,
      shards,
      timings: options,
      // A replica that cannot list must not take the work from one that can.
      after: synced,
      ...lease,
      hooks: {
        needs: (covers, hasGrown) => manager.cluster.cache.moveShare(covers, hasGrown),
        catchUp: (signal) => manager.catchUp(signal),
        acquired: (covers) => manager.acquired(covers),
        released: (covers) => manager.released(covers),
        fatal: (error) => void stop(error),
      },
    })
  }
  let stopTasks: Closer | undefined
  const busy = new Set<Task>()
  closers.push(() => drain(manager, stopTasks?.(), shutdownTimeout, log))
  services.start(registry, (error) => void stop(error))
  manager.start()
  stopTasks = tasks[0]?.runAll(tasks, { ...host, elector: manager.elector, clock: options.clock, busy })
  log.info(
    { server: client.server, namespaces: namespaces ?? (formatLabels(options.namespaceSelector) || 'all'), ...urls },
    `Started ${name}.`,
  )

  return {
    client,
    registry,
    urls,
    stopped,
    problems,
    get idle() {
      return manager.idle && busy.size === 0
    },
    async ready() {
      while (problems().length > 0) {
        if (stopping) await stopped.then(() => Promise.reject(new Error(`${name} stopped before it was ready.`)))
        await sleep(READY_POLL)
      }
    },
    catchUp: () => manager.cluster.cache.catchUp(),
    trigger(controller, key) {
      const loop = manager.loops.find(({ controller: declared }) => declared === controller)
      if (!loop)
        throw new TypeError(
          `Cannot trigger "${controller.name}": it is not among the controllers and watchers of ${name}.`,
        )
      loop.trigger(key)
    },
    stop: () => stop(),
  }
}

function checkOptions({ name, controllers, watchers }: OperatorDeclaration, options: StartOptions): Checked {
  const namespaces = checkNamespaces(options.namespaces)
  if (options.namespaceSelector && (namespaces || !formatLabels(options.namespaceSelector)))
    throw new ConfigError(
      `Cannot start ${name}: give --namespace-selector one label or more, and no --namespace or WATCH_NAMESPACE.`,
    )
  const idle = [...controllers, ...watchers].map((loop) => whyIdle(loop, namespaces))
  if (idle.length > 0 && idle.every(Boolean)) throw new ConfigError(`Cannot start ${name}. ${idle.join(' ')}`)
  const addresses = {
    metrics: parseAddress('metrics-bind-address', options.metricsBindAddress),
    health: parseAddress('health-probe-bind-address', options.healthProbeBindAddress),
    inspector: parseAddress('inspector-bind-address', options.inspectorBindAddress),
    profiling: parseAddress('profiling-bind-address', options.profilingBindAddress),
    webhooks: parseAddress('webhook-bind-address', options.webhookBindAddress ?? ':9443'),
  }
  const shutdownTimeout = milliseconds(options.shutdownTimeout ?? '20s')
  return { namespaces, addresses, shutdownTimeout }
}

function checkNamespaces(namespaces: readonly string[] = []): readonly string[] | undefined {
  const bad = namespaces.find((each) => !isNamespaceName(each))
  if (bad !== undefined)
    throw new ConfigError(
      `Cannot watch namespace ${JSON.stringify(bad)}: a namespace is up to 63 lower-case letters, digits and dashes.`,
    )
  return namespaces.length > 0 ? [...new Set(namespaces)] : undefined
}

async function drain(manager: Manager, tasks: Promise<void> | undefined, timeout: number, log: Logger): Promise<void> {
  const deadline = new AbortController()
  const timer = setTimeout(() => deadline.abort(), timeout)
  const late = new Promise<'late'>((resolve) => deadline.signal.addEventListener('abort', () => resolve('late')))
  await manager.elector.stop(deadline.signal)
  const handlers = await Promise.race([Promise.all([manager.stopLoops(), tasks]), late])
  clearTimeout(timer)
  if (handlers === 'late')
    log.warn(`A handler${tasks ? ' or a task' : ''} ignored its signal for ${timeout} ms, and is left behind.`)
}
