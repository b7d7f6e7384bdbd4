/** The operator under test as its generated Deployment, seen from outside: through its pods, logs and metrics. */
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Client, Interceptor } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { untilNoProblem } from '../../cluster/poll.ts'
import { Pod } from '../../kinds/core.ts'
import { Deployment } from '../../kinds/workloads.ts'
import { deploymentOf, managerContainer, type ManagerDeployment } from '../../manifests/deployment.ts'
import { type InstallOptions, podLabels } from '../../manifests/manifest.ts'
import type { OperatorDeclaration } from '../../operator/declaration.ts'
import type { Operator } from '../../operator/define-operator.ts'
import type { StartOptions } from '../../operator/options.ts'
import { ConfigError } from '../../resource/errors.ts'
import type { DraftOf } from '../../resource/kind.ts'
import type { KubeObject } from '../../resource/object.ts'
import { eventsAbout } from '../diagnosis.ts'
import { eventually } from '../eventually.ts'
import { kubectlEnvironment, runKubectl } from '../kubectl.ts'
import { type LogLine, OperatorUnderTest } from '../operator-under-test.ts'
import { parseSeries, sumOf } from '../metrics-text.ts'
import type { Footprint } from './footprint.ts'
import type { Named } from './named-cluster.ts'

/** A pod cannot be asked whether it has seen every change, so it counts as idle once it has done nothing for this long. */
const QUIET = 500
/** How long the API server may take to find its way to a ready pod. */
const ROUTING = 10_000
/** How long the operator gets for its finalizers when the test ends. */
const FINALIZING = '1m'
/** The start options that the kit itself passes. Any other is the test's. */
const KIT_OPTIONS = ['kubeconfig', 'upstream']

interface PodOptions {
  readonly operator: OperatorDeclaration
  readonly install: InstallOptions
  readonly footprint: Footprint
  readonly kubectl: Named['kubectl']
}

function parseLine(text: string): LogLine {
  try {
    const { msg, level, ...fields } = JSON.parse(text) as { msg: string; level: LogLine['level'] }
    if (typeof msg === 'string') return { ...fields, level, message: msg }
  } catch {
    // Node's own report of a crash is not JSON.
  }
  return { level: 'error', message: text }
}

export class OperatorInPod extends OperatorUnderTest {
  readonly #client: Client
  readonly #options: PodOptions
  readonly #deployment: ManagerDeployment
  /** The IDs of the containers whose logs are being read. */
  readonly #followed: Set<string> = new Set()
  #started: AbortController | undefined

  constructor(client: Client, options: PodOptions) {
    super()
    this.#client = client
    this.#options = options
    this.#deployment = deploymentOf(options.operator, options.install)
    const container = managerContainer(this.#deployment)
    // The metrics are read through the API server's proxy, which passes on no credentials.
    const args = container.args?.filter((arg) => !/^--(metrics-secure|log-level=|log-format=)/.test(arg)) ?? []
    container.args = [...args, '--log-level=debug', '--log-format=json']
  }

  /** Repeats a write that did not reach the webhooks of a running operator. Such a write has stored nothing. */
  readonly interceptor: Interceptor = {
    call: async (call, next) => {
      for (const deadline = performance.now() + ROUTING; ; await sleep(200)) {
        try {
          return await next(call)
        } catch (error) {
          const unreached = isApiError(error, 500) && /failed calling webhook|conversion webhook/.test(error.message)
          if (!unreached || !this.#started || performance.now() > deadline) throw error
        }
      }
    },
  }

  override async start(_: Operator, options: StartOptions): Promise<void> {
    if (this.#started) throw new ConfigError('The operator is already running. Call stop() first, or restart().')
    const isGiven = (value: unknown): boolean => value !== undefined && !(Array.isArray(value) && value.length === 0)
    const [given] = Object.entries(options).find(([key, value]) => !KIT_OPTIONS.includes(key) && isGiven(value)) ?? []
    if (given)
      throw new ConfigError(
        `The option ${given} cannot reach an operator that runs as its image. Set flags in its deployment(), or pass image: ''.`,
      )
    await this.#deploy()
  }

  override async stop(): Promise<void> {
    const started = this.#started
    if (!started) return
    const { metadata } = this.#deployment
    try {
      await this.#client.delete(Deployment, metadata, { propagation: 'Foreground' })
      await untilNoProblem(async () => {
        await this.#pods()
        return (await this.#client.find(Deployment, metadata)) ? "the operator's pods have not stopped" : undefined
      })
    } finally {
      this.#started = undefined
      started.abort()
    }
  }

  /** What a pod creates is not seen, so the operator itself has to clean up after the test's objects. */
  async deleteParents(): Promise<void> {
    const { operator, footprint } = this.#options
    const kinds = [...operator.controllers, ...operator.watchers].map(({ kind }) => kind)
    const remaining = async (): Promise<KubeObject[]> =>
      (await Promise.all(kinds.map((kind) => footprint.deleteAll(kind)))).flat()
    const finalized = async (): Promise<boolean> => {
      const held = (await remaining()).some(({ metadata }) => metadata.finalizers)
      if (held && !this.#started) await this.#deploy()
      return !held
    }
    // If no container ever ran, there is nothing to clean up.
    if (this.#followed.size === 0) return
    // What it has not let go by then loses its finalizers with the rest of the footprint.
    await eventually(finalized, { timeout: FINALIZING }).catch(() => {})
  }

  async #deploy(): Promise<void> {
    await this.#client.create(Deployment, this.#deployment)
    this.#started = new AbortController()
  }

  override async problems(): Promise<string[]> {
    const pods = await this.#pods()
    const ready = pods.filter(({ status }) =>
      status?.conditions?.some((c) => c.type === 'Ready' && c.status === 'True'),
    )
    if (ready.length >= (this.#deployment.spec?.replicas ?? 1)) return []
    const events = await eventsAbout(this.#client, this.#deployment.metadata.namespace ?? '')
    const waiting = pods.flatMap(({ status }) => status?.containerStatuses?.map(({ state }) => state?.waiting) ?? [])
    const causes = [...waiting, events.findLast(({ type }) => type === 'Warning')].flatMap((cause) =>
      cause ? [cause.reason, cause.message].filter(Boolean).join(': ') : [],
    )
    return ['its pods are not ready', ...causes]
  }

  override async activity(): Promise<string | undefined> {
    if (!this.#started) return undefined
    const [problem] = await this.problems()
    if (problem) return problem
    const before = await this.#work()
    await sleep(QUIET)
    const { waiting, runs, isLed } = await this.#work()
    if (!isLed) return 'no pod of the operator leads yet'
    return before.waiting + waiting > 0 || before.runs !== runs ? 'the operator is still reconciling' : undefined
  }

  /** What `/metrics` of each pod gives, one after the other. */
  override async metrics(): Promise<string> {
    if (!this.#started) throw new ConfigError('The operator is not running. Call start() first.')
    const scrape = ({ metadata: { namespace, name } }: DraftOf<typeof Pod>): Promise<string> =>
      runKubectl(
        ['get', `--raw=/api/v1/namespaces/${namespace}/pods/${name}:8080/proxy/metrics`],
        this.#options.kubectl,
      )
    return (await Promise.all((await this.#pods()).map(scrape))).join('')
  }

  async #work(): Promise<{ waiting: number; runs: number; isLed: boolean }> {
    const series = parseSeries(await this.metrics())
    const sum = (name: string): number | undefined => sumOf(series, name)
    return {
      waiting: (sum('workqueue_depth') ?? 0) + (sum('controller_runtime_active_workers') ?? 0),
      runs: sum('controller_runtime_reconcile_total') ?? 0,
      isLed: sum('leader_election_master_status') !== 0,
    }
  }

  /** The operator's pods. It also starts to read the log of each container that it has not seen before. */
  async #pods(): Promise<DraftOf<typeof Pod>[]> {
    const { operator, kubectl } = this.#options
    const { namespace } = this.#deployment.metadata
    const all = await this.#client.list(Pod, { namespace, labels: podLabels(operator.name) })
    const container = managerContainer(this.#deployment).name
    for (const { metadata, status } of all) {
      const id = status?.containerStatuses?.find(({ name }) => name === container)?.containerID
      if (!id || !this.#started || this.#followed.has(id)) continue
      this.#followed.add(id)
      const args = ['logs', '--follow', `--namespace=${namespace}`, metadata.name, `--container=${container}`]
      const options = { env: kubectlEnvironment(kubectl), signal: this.#started.signal }
      const reader = spawn(kubectl.program, args, { ...options, stdio: ['ignore', 'pipe', 'ignore'] })
      createInterface(reader.on('error', () => {}).stdout).on('line', (line) => this.logs.push(parseLine(line)))
    }
    return all.filter(({ metadata }) => !metadata.deletionTimestamp)
  }
}
