/**
 * Keeps the latest working version of one project running. A version that does not compile, load or install
 * is reported, and the one before it carries on.
 */
import { rm, writeFile } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { tokenFor } from '../../cluster/service-account.ts'
import { defaultNamespace, managerName } from '../../manifests/manifest.ts'
import type { RunningOperator, StartOptions } from '../../operator/options.ts'
import { ConfigError } from '../../resource/errors.ts'
import { hashJson } from '../../resource/json.ts'
import type { ObjectKey } from '../../resource/object.ts'
import { note, paint, warn } from '../output.ts'
import { describeFailure } from '../program.ts'
import { readPackage, type ProjectSettings } from '../settings.ts'
import { Installer } from './installer.ts'
import { formatDuration } from './report-line.ts'
import { SampleKeeper } from './sample-keeper.ts'
import { SourceWatcher } from './sources.ts'
import type { DevCluster } from './target.ts'
import type { Loaded } from './worker.ts'
import { WorkerHandle } from './worker-handle.ts'

/** Managed clusters may expire a ServiceAccount token after an hour. */
const TOKEN_RENEWAL = 20 * 60_000
const LOAD_TIMEOUT = 60_000

export interface SessionOptions {
  readonly project: string
  readonly target: DevCluster
  /** A private folder for compiled code and credentials. */
  readonly folder: string
  readonly samples: boolean
  /** The absolute path of a module with settings and replacements. */
  readonly services?: string
  /** The same for every version, so that an open inspector and the webhooks' URL stay valid. */
  startOptions(loaded: Loaded): StartOptions
}

interface Version {
  readonly worker: WorkerHandle
  readonly hash: string
  readonly loaded: Loaded
  readonly account: ObjectKey
  urls: RunningOperator['urls']
  ready?: Promise<void>
}

export class Session {
  readonly samples: SampleKeeper
  readonly #options: SessionOptions
  readonly #sources: SourceWatcher
  readonly #installer: Installer
  readonly #renewal = setInterval(() => this.#enqueue(() => this.#signIn(this.#current?.account)), TOKEN_RENEWAL)
  readonly #workers = new Set<WorkerHandle>()
  #spare: WorkerHandle | undefined
  #current: Version | undefined
  #queue: Promise<void> = Promise.resolve()
  #queued = false
  #failed = false
  #stopped = false

  constructor(options: SessionOptions) {
    this.#options = options
    this.#sources = new SourceWatcher(options.project, this.#file, () => this.#onSave())
    this.#installer = new Installer(options.target.client)
    this.samples = new SampleKeeper(options.target.client, options.project)
    this.#spare = this.#spawn()
  }

  get #file(): string {
    return join(this.#options.folder, 'operator.mjs')
  }

  get #kubeconfig(): string {
    return join(this.#options.folder, 'kubeconfig')
  }

  /** The version that runs, if any does. */
  get running(): Pick<Version, 'loaded' | 'urls'> | undefined {
    return this.#current
  }

  /** Resolves after the first attempt, whether or not it worked. */
  start(): Promise<void> {
    this.#onSave()
    return this.#queue
  }

  async stop(): Promise<void> {
    this.#stopped = true
    clearInterval(this.#renewal)
    await this.#current?.worker.stop(3000)
    await Promise.all([...this.#workers].map((worker) => worker.stop()))
    await this.#sources.close()
    if (!this.#options.target.local)
      await this.#installer.removeWebhooks().catch((error) => warn(describeFailure(error)))
  }

  #enqueue(step: () => Promise<void>): void {
    this.#queue = this.#queue.then(step).catch((error: unknown) => this.#report(error))
  }

  #report(error: unknown): void {
    if (this.#stopped) return
    this.#failed = true
    note(`${paint('red', 'error:', process.stderr)} ${describeFailure(error)}`)
    const state = this.#current
      ? `The last working version of ${this.#current.loaded.name} keeps running.`
      : `${basename(this.#options.project)} is not running.`
    note(`${state} Save a file to try again.`)
  }

  #onSave(): void {
    if (this.#queued) return
    this.#queued = true
    this.#enqueue(async () => {
      this.#queued = false
      if (!this.#stopped) await this.#refresh()
    })
  }

  #spawn(): WorkerHandle {
    if (this.#stopped) throw new ConfigError('Stopped.')
    const worker = new WorkerHandle(this.#options.project)
    this.#workers.add(worker)
    void worker.exited.then((how) => {
      this.#workers.delete(worker)
      if (this.#spare === worker) this.#spare = undefined
      if (this.#current?.worker !== worker) return
      this.#current = undefined
      this.#report(new ConfigError(`The operator ended with ${how}.`))
    })
    return worker
  }

  async #refresh(): Promise<void> {
    const { project, target, samples } = this.#options
    const began = performance.now()
    const { code, linked } = await this.#sources.compile()
    const { settings } = await readPackage(project)
    const hash = hashJson([code, settings])
    try {
      if (hash !== this.#current?.hash) await this.#replace(code, hash, settings, began)
      else if (this.#failed) note(`${this.#current.loaded.name} is back to the version that is running.`)
      this.#failed = false
    } finally {
      this.#spare ??= this.#warm(linked)
    }
    // Samples need the webhooks, but an operator that never gets ready must not block the reload that fixes it.
    const ready = this.#current?.ready?.then(() => true)
    while (!this.#queued && !(await Promise.race([ready ?? true, sleep(100, false)]))) continue
    if (samples && this.#current && !this.#queued)
      await this.samples.apply(settings.watchNamespaces?.[0] ?? target.client.namespace)
  }

  #warm(modules: readonly string[]): WorkerHandle {
    const worker = this.#spawn()
    worker.ask('warm', modules).catch(() => {})
    return worker
  }

  async #replace(code: string, hash: string, settings: ProjectSettings, began: number): Promise<void> {
    const worker = this.#spare ?? this.#spawn()
    this.#spare = undefined
    try {
      const loaded = await this.#load(worker, code, settings)
      const { name } = loaded
      const account = { name: managerName(name), namespace: settings.namespace ?? defaultNamespace(name) }
      const options = this.#options.startOptions(loaded)
      const { watchNamespaces: namespaces, namespaceSelector } = settings
      const changed = await this.#installer.install(loaded)
      await this.#signIn(account)

      const former = this.#current
      this.#current = undefined
      await former?.worker.stop(500)
      const own = { kubeconfig: this.#kubeconfig, operatorNamespace: account.namespace, namespaces, namespaceSelector }
      const urls = await worker.ask('start', { ...options, ...own })
      this.#current = { worker, hash, loaded, account, urls, ready: worker.ask('ready', null).catch(() => {}) }
      const applied = changed.length > 0 ? ` Applied its ${changed.join(', ').replace(/, (\w+)$/, ' and $1')}.` : ''
      const done = former
        ? `Reloaded ${name} in ${formatDuration(performance.now() - began)}.`
        : `Running ${name} as its own ServiceAccount.`
      note(paint('green', done, process.stderr) + applied)
    } catch (error) {
      await worker.stop()
      throw error
    }
  }

  async #load(worker: WorkerHandle, code: string, install: ProjectSettings): Promise<Loaded> {
    await writeFile(this.#file, code)
    const tooSlow = sleep(LOAD_TIMEOUT, undefined, { ref: false })
    const loaded = await Promise.race([
      worker.ask('load', { file: this.#file, install, services: this.#options.services }),
      tooSlow,
    ])
    await rm(this.#file)
    if (loaded) return loaded
    throw new ConfigError('Importing the operator took over a minute. Do slow work in a handler or a source.')
  }

  async #signIn(account: ObjectKey | undefined): Promise<void> {
    const { target } = this.#options
    if (account) await target.writeKubeconfig(this.#kubeconfig, await tokenFor(target.client, account))
  }
}
