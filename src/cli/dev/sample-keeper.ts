/** Applies a project's samples when they are new or changed, so that edits made with kubectl survive a reload. */
import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../../client/api.ts'
import { applyObjects, ensureNamespace } from '../../cluster/install.ts'
import type { Manifest } from '../../documents/read.ts'
import { readSamples } from '../../project/samples.ts'
import { messageOf } from '../../resource/errors.ts'
import { hashJson } from '../../resource/json.ts'
import { formatKey, type KubeObject } from '../../resource/object.ts'
import { note, warn } from '../output.ts'

export class SampleKeeper {
  readonly #client: Client
  readonly #project: string
  /** Keyed by the hash of the sample. */
  #applied = new Map<string, KubeObject>()

  constructor(client: Client, project: string) {
    this.#client = client
    this.#project = project
  }

  get objects(): KubeObject[] {
    return [...this.#applied.values()]
  }

  /** A bad sample is reported, and stops neither the others nor the operator. */
  async apply(namespace: string): Promise<void> {
    const samples = await readSamples(this.#project).catch((error: unknown) => warn(messageOf(error)))
    if (!samples) return
    const applied = new Map<string, KubeObject>()
    for (const sample of samples) {
      const hash = hashJson([namespace, sample.object])
      const object = this.#applied.get(hash) ?? (await this.#applyOne(sample, namespace))
      if (object) applied.set(hash, object)
    }
    this.#applied = applied
  }

  async #applyOne({ object, file, line }: Manifest, namespace: string): Promise<KubeObject | undefined> {
    for (let attempt = 1; ; attempt++) {
      try {
        if (object.metadata?.namespace) await ensureNamespace(this.#client, object.metadata.namespace)
        const [stored] = await applyObjects(this.#client, [object], namespace)
        if (stored) note(`Applied ${stored.kind} ${formatKey(stored.metadata)} from ${file}`)
        return stored
      } catch (error) {
        // The API server takes a moment to use a changed schema or webhook.
        if (attempt === 4) {
          warn(`${file}:${line}: ${messageOf(error)}`)
          return undefined
        }
        await sleep(100 * attempt)
      }
    }
  }
}
