import { setTimeout as sleep } from 'node:timers/promises'
import type { Controller } from '../controller/api/define-controller.ts'
import type { ReconcileReport } from '../controller/api/report.ts'
import { defineOperator, type Operator } from '../operator/define-operator.ts'
import type { RunningOperator, StartOptions } from '../operator/options.ts'
import { messageOf } from '../resource/errors.ts'
import { fieldOf } from '../resource/json.ts'
import { forceDelete } from '../testing/environment.ts'
import type { ServiceOverride } from '../services/service.ts'
import { eventually } from '../testing/eventually.ts'
import { limitedTo } from '../testing/isolation.ts'
import type { TestOperator } from '../testing/kit-api.ts'
import type { ProxiedRequest } from '../testing/proxy/proxy.ts'
import { testOperator } from '../testing/test-operator.ts'
import { type Difference, RunAborted, type Symptom } from './case.ts'
import { Mirror, type Seen } from './mirror.ts'
import { Settler } from './settler.ts'
import { identify, type LabelledObject } from './snapshot.ts'
import { changedKinds, isOfKind, parentKinds, type VerifyTarget } from './target.ts'
import { NeedsTime, RunTime } from './time.ts'

/** Thrown when an operator that was taken to keep to one namespace does not. */
export class NeedsWholeCluster extends Error {}

/** A step's move of the clock stops at this many planned runs. The rest are missed, as by a machine that slept. */
const MOST_STOPS = 10

/** A crash waits for the user's step, which may need the webhooks, but only this long: the step may be waiting for the operator. */
const LONGEST_STEP = 5000

export function succeeded({ code = 500 }: ProxiedRequest): boolean {
  return code < 300
}

/** One run of a scenario, in a namespace of its own. Each start makes a new instance of the operator. */
export class Run {
  readonly target: VerifyTarget
  readonly kit: TestOperator
  readonly mirror: Mirror
  readonly time: RunTime
  /** Set by the last part before the deletion, to the name of a scenario in which time does not pass yet. */
  untimed: string | undefined
  /** What has happened so far. */
  readonly story: string[] = []
  /** How many faults have been injected. */
  faults: number = 0
  /** Resolves once the step in progress has made all its calls. */
  acting: Promise<unknown> = Promise.resolve()
  /** Resolves once the operator is up again. */
  starting: Promise<unknown> = Promise.resolve()
  /** The operator that is running, if one is. */
  instance: { readonly operator: Operator; readonly running: RunningOperator } | undefined
  /** Wraps each write of an external. */
  aroundExternal: NonNullable<Controller['aroundExternal']> = (_, send) => send()
  readonly #settler: Settler = new Settler(this)
  #services: readonly ServiceOverride[] | undefined
  #dead: boolean = false
  #closing: boolean = false
  #onlyConverts: boolean = false

  private constructor(target: VerifyTarget, kit: TestOperator) {
    this.target = target
    this.kit = kit
    this.time = new RunTime(target.startTime)
    this.mirror = new Mirror(target, kit.namespace)
    kit.proxy.intercept(async (request, forward) => {
      if (this.#dead) return 'drop'
      if (request.method === 'GET') return undefined
      target.secrets.add(request.body, kit.namespace)
      await forward()
      const uid = fieldOf(fieldOf(request.response, 'metadata'), 'uid')
      if (request.code === 201 && typeof uid === 'string' && this.identityOf(request)) this.mirror.claimed.add(uid)
      return undefined
    })
  }

  /** Waits for its turn, and gives `play` a run whose operator has not started. */
  static with<T>(target: VerifyTarget, play: (run: Run) => Promise<T>): Promise<T> {
    const once = (): Promise<T> => Run.#once(target, play)
    // The API server learns a moment late that a webhook has gone or moved.
    const again = (error: unknown): Promise<T> =>
      messageOf(error).includes('failed calling webhook') ? once() : Promise.reject(error)
    return target.limit(() => once().catch(again).catch(again))
  }

  static async #once<T>(target: VerifyTarget, play: (run: Run) => Promise<T>): Promise<T> {
    const { operator, cluster, wide, timeout, signal } = target
    signal.throwIfAborted()
    const start = (options: StartOptions = {}): Promise<RunningOperator> => run.#launch(options)
    const options = { cluster, timeout, start: false, watchNamespaces: wide ? ('all' as const) : undefined }
    const run: Run = new Run(target, await testOperator({ ...operator, start }, options))
    try {
      run.#services = await target.verification.services?.(run.kit)
      await run.mirror.start()
      return await play(run)
    } finally {
      await run.#close()
    }
  }

  async start(): Promise<void> {
    await (this.starting = this.kit.start())
  }

  async stop(): Promise<void> {
    this.instance = undefined
    await this.kit.stop()
  }

  /** For an operator that is stopped: serves its conversions, if it has any, during `action`. */
  async withConversions(action: () => Promise<void>): Promise<void> {
    if (!this.target.operator.webhooks.some(({ type }) => type === 'conversion')) return action()
    this.#onlyConverts = true
    try {
      await this.start()
      await action()
    } finally {
      this.#onlyConverts = false
      await this.stop()
    }
  }

  /** Resolves when neither a step nor a start is in the way of a crash. */
  async crashable(): Promise<void> {
    await Promise.race([Promise.allSettled([this.acting, this.starting]), sleep(LONGEST_STEP, null, { ref: false })])
  }

  /** From this instant no request gets through, until a new operator starts. */
  crash(): void {
    if (this.#dead || this.#closing) return
    this.#dead = true
    this.starting = this.stop().then(async () => {
      this.#dead = false
      await this.kit.start()
    })
    this.starting.catch(() => {})
  }

  /** Does something as a user, and waits until all is at rest. */
  async act(line: string, action: (run: Run) => unknown): Promise<void> {
    await this.perform(line, action)
    await this.settle()
  }

  async perform(line: string, action: (run: Run) => unknown): Promise<void> {
    this.story.push(line)
    const acting = (async () => action(this))()
    this.acting = acting.catch(() => {})
    await acting
  }

  /** @param skipCatchUp - Do not wait for the operator's watches, which a fault holds. */
  async settle(skipCatchUp: boolean = false): Promise<void> {
    await this.#settler.settle(skipCatchUp)
    const unwatched = ({ message }: ReconcileReport): boolean => !!message?.includes('does not watch that namespace')
    const outside = ({ namespace = this.kit.namespace, code }: ProxiedRequest): boolean =>
      code === 403 && namespace !== this.kit.namespace
    if (!this.target.wide && (this.kit.reconciles.some(unwatched) || this.kit.writes.some(outside)))
      throw new NeedsWholeCluster()
    if (skipCatchUp) return
    await this.#advance()
    const { untimed } = this
    this.untimed = undefined
    if (untimed && this.time.isWatched && this.nextPlanned() !== undefined) throw new NeedsTime(untimed)
  }

  nextPlanned(): number | undefined {
    return this.#settler.nextPlanned()
  }

  /** Sets the clock ahead, and starts what is due by then. */
  moveClockTo(time: number): void {
    this.time.now = Math.max(time, this.time.now)
    this.#settler.runDue(this.time.now)
  }

  /** Moves the clock as a step has asked. */
  async #advance(): Promise<void> {
    const { destination } = this.time
    this.time.destination = undefined
    for (let stops = 0; destination !== undefined && this.time.now < destination; stops++) {
      const next = stops < MOST_STOPS ? this.nextPlanned() : undefined
      this.moveClockTo(Math.min(next ?? Infinity, destination))
      await this.#settler.settle(false)
    }
  }

  /** What the operator last said of each object that it is failing on. */
  currentErrors(): string[] {
    return this.#settler.currentErrors()
  }

  symptom(problem: string, differences: () => Difference[], more?: Pick<Symptom, 'compared' | 'part'>): Symptom {
    const said = this.currentErrors().map((failure) => `\nThe operator says of ${failure}`)
    return { ...more, problem: problem + said.join(''), story: [...this.story], differences }
  }

  abort(problem: string, differences: Difference[]): RunAborted {
    return new RunAborted(this.symptom(problem, () => differences))
  }

  isParent({ object }: Seen): boolean {
    return parentKinds(this.target.operator).some((kind) => isOfKind(object, kind))
  }

  identify({ kind, object }: Seen): LabelledObject {
    return identify(kind, object.metadata, this.kit.namespace)
  }

  /** The object that a request writes to, if the operator has declared that it may. */
  identityOf({ group, resource, namespace, name = '' }: ProxiedRequest): LabelledObject | undefined {
    const kind = changedKinds(this.target.operator).find((each) => each.group === group && each.plural === resource)
    return kind && identify(kind, { name, namespace }, this.kit.namespace)
  }

  async #launch(options: StartOptions): Promise<RunningOperator> {
    const whole = this.#withExternalsWrapped(await this.target.fresh())
    const conversions = whole.webhooks.filter(({ type }) => type === 'conversion')
    const fresh = this.#onlyConverts ? defineOperator({ name: whole.name, webhooks: conversions }) : whole
    const operator = this.target.wide ? limitedTo(this.kit.namespace, fresh) : fresh
    this.#settler.restarted()
    const running = await operator.start({
      ...options,
      shutdownTimeout: 1000,
      clock: this.time.clock,
      middleware: this.time.middleware,
      services: this.#onlyConverts ? [] : this.#services,
      onReconcile: (report) => {
        this.#settler.record(report)
        options.onReconcile?.(report)
      },
    })
    this.instance = { operator, running }
    return running
  }

  #withExternalsWrapped(operator: Operator): Operator {
    if (!operator.controllers.some(({ externals }) => externals)) return operator
    const aroundExternal: Controller['aroundExternal'] = (write, send) => this.aroundExternal(write, send)
    return defineOperator({
      ...operator,
      controllers: operator.controllers.map((each) => ({ ...each, aroundExternal })),
    })
  }

  async #close(): Promise<void> {
    this.#closing = true
    await this.starting.catch(() => {})
    await this.stop()
    try {
      // The next run will use the same names.
      if (this.target.wide && this.mirror.started)
        await eventually(() => this.#clearOutside(), { timeout: this.target.timeout })
    } finally {
      await Promise.all([this.mirror.stop(), this.kit.close()])
    }
  }

  async #clearOutside(): Promise<boolean> {
    const { client } = this.target.cluster
    await this.mirror.catchUp()
    const outside = this.mirror.objects.filter(({ object }) => object.metadata.namespace !== this.kit.namespace)
    for (const { object } of outside) await forceDelete(client, object)
    return outside.length === 0
  }
}
