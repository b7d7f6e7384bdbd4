/**
 * What one test has made on a cluster that is not ours, so that exactly that is removed again.
 *
 * An object counts only if we saw its creation, and it is deleted only under the UID that it got then. An apply never
 * overwrites what was there before, and a finalizer is dropped only where no operator is left to run it.
 */
import type { Call, Client, Interceptor } from '../../client/api.ts'
import { ignoreStatus, isApiError } from '../../client/errors.ts'
import { noteOnStderr } from '../../cluster/binaries.ts'
import { installCrds } from '../../cluster/install.ts'
import { Namespace } from '../../kinds/core.ts'
import { CustomResourceDefinition } from '../../kinds/extension.ts'
import { servedKind } from '../../kinds/served-kind.ts'
import { defineOperator, type Operator } from '../../operator/define-operator.ts'
import { ConfigError, messageOf } from '../../resource/errors.ts'
import { equalJson } from '../../resource/json.ts'
import { type DraftOf, type Kind, resourceName } from '../../resource/kind.ts'
import { formatKey, type KubeObject, type MetadataInput } from '../../resource/object.ts'
import { storedKind } from '../conversions.ts'
import { join, leave, type SharedObject } from './shared.ts'

/** On what the kit itself makes, so that a person can find what a killed run left. */
export const MADE_BY_TEST: Readonly<Record<string, string>> = { 'test.setpoint.dev/made': 'true' }

const KUBERNETES_FINALIZER = /^(orphan|foregroundDeletion|([^/]+\.)?(kubernetes|k8s)\.io\/.*)$/

/** The UIDs of all that this process made, since one test may be handed a namespace that another handle made. */
const madeHere = new Set<string>()

const isCrd = ({ kind }: KubeObject): boolean => kind === CustomResourceDefinition.kind
const isNamespace = ({ kind, apiVersion }: KubeObject): boolean => kind === Namespace.kind && apiVersion === 'v1'

function contentOf({ metadata: { managedFields: _, resourceVersion: __, ...metadata }, ...rest }: KubeObject): object {
  return { ...rest, metadata }
}

export class Footprint {
  readonly #client: Client
  readonly #made: KubeObject[] = []
  readonly #shared: SharedObject[] = []
  readonly #unattended: Kind[] = []
  /** The namespace that stands for this test among the users of shared objects. */
  #user: Promise<KubeObject> | undefined

  /** @param client - An administrator's, without {@link Footprint.interceptor}. */
  constructor(client: Client) {
    this.#client = client
  }

  /** Records what a client creates, and refuses an apply that would change what no test made. */
  readonly interceptor: Interceptor = {
    call: async (call, next) => {
      const { verb, kind, name, namespace, subresource, dryRun } = call
      if (subresource || dryRun || (verb !== 'create' && verb !== 'apply')) return next(call)
      const live = verb === 'apply' && name ? await this.#client.find(kind, { name, namespace }) : undefined
      if (live) return (await this.#isOurs(live)) ? next(call) : this.#unchanged(live, call, next)
      const object = await next(call)
      this.add(object)
      return object
    },
  }

  /** The operator with its own applies held to the same rule. CRDs are left to {@link Footprint.installCrds}. */
  guarding(operator: Operator): Operator {
    const { call: checked } = this.interceptor
    const guard: Interceptor = {
      call: (call, next) =>
        checked && call.kind.kind !== CustomResourceDefinition.kind ? checked(call, next) : next(call),
    }
    return defineOperator({ ...operator, interceptors: [...(operator.interceptors ?? []), guard] })
  }

  /** Records an object whose creation was seen. */
  add(object: KubeObject): void {
    // A review is answered and not stored, so it has no UID.
    if (!object.metadata?.uid) return
    madeHere.add(object.metadata.uid)
    this.#made.push(object)
  }

  /** Names the kinds whose finalizers only the operator under test would remove. */
  addUnattended(kinds: readonly Kind[]): void {
    this.#unattended.push(...kinds)
  }

  /** Creates a namespace that the operator's declarations name, unless it is there. */
  async ensureNamespace(name: string): Promise<void> {
    await this.#join({ kind: Namespace, name }, {})
  }

  /** Installs CRDs. One that someone else installed is used as it is, if it is the same. */
  async installCrds(crds: readonly object[]): Promise<void> {
    for (const crd of crds) {
      const body = crd as DraftOf<typeof CustomResourceDefinition>
      const { name } = body.metadata
      if (await this.#join({ kind: CustomResourceDefinition, name }, body)) {
        await installCrds(this.#client, [crd])
        continue
      }
      const live = await this.#client.get(CustomResourceDefinition, { name })
      const options = { force: true, dryRun: true }
      const wanted = await this.#client.apply(CustomResourceDefinition, body, options).catch(ignoreStatus(422))
      if (!equalJson(wanted?.spec, live.spec))
        throw new ConfigError(
          `The cluster already has the CRD ${name}, which differs from the one that the test needs, and the kit changes ` +
            'nothing that it did not make. Use a cluster that has the same CRD or none. A kind with conversions needs one with none.',
        )
    }
  }

  /** Asks for the deletion of the test's objects of one kind, and gives those that were still there. */
  async deleteAll(kind: Kind): Promise<KubeObject[]> {
    const client = this.#client
    const own = this.#namespaces()
    const inOwn = (kind.scope === 'Cluster' ? [] : own).map((namespace) =>
      client.list(kind, { namespace, metadataOnly: true }).catch(ignoreStatus(404)),
    )
    const elsewhere = this.#made
      .filter((object) => object.kind === kind.kind && !own.includes(object.metadata.namespace ?? ''))
      .map(async ({ metadata }) => {
        const live = await client.find(kind, metadata, { metadataOnly: true })
        return live?.metadata.uid === metadata.uid ? [live] : []
      })
    const objects = (await Promise.all([...inOwn, ...elsewhere])).flatMap((found) => found ?? [])
    for (const { metadata } of objects)
      if (!metadata.deletionTimestamp)
        await client.delete(kind, metadata, { uid: metadata.uid }).catch(ignoreStatus(409))
    return objects
  }

  #namespaces(): string[] {
    return this.#made.filter(isNamespace).map(({ metadata }) => metadata.name)
  }

  /** Deletes all that was recorded. It goes on after a failure, and then throws. */
  async remove(): Promise<void> {
    const [made, shared, user] = [[...this.#made], this.#shared.splice(0), this.#user]
    this.#user = undefined
    const failures: unknown[] = []
    const each = async <T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<void> => {
      await Promise.all(items.map((item) => work(item).catch((error: unknown) => failures.push(error))))
    }
    const namespaces = this.#namespaces()
    const isCovered = ({ metadata }: KubeObject): boolean => namespaces.some((name) => name === metadata.namespace)
    // Webhook configurations are among these, so nothing that follows waits for a stopped operator.
    await each(
      made.filter((object) => !isCrd(object) && !isCovered(object)),
      (object) => this.#delete(object),
    )
    await each(this.#unattended.splice(0), (kind) => this.#release(kind))
    this.#made.splice(0, made.length)
    await each(made.filter(isCrd), async (crd) => (await this.#mayGo(crd)) && this.#delete(crd))
    await each(user ? [user] : [], async (pending) => {
      const namespace = await pending
      // Namespaces go first, since objects in them would keep a CRD.
      for (const kind of [Namespace, CustomResourceDefinition])
        await each(
          shared.filter((object) => object.kind === kind),
          (object) => leave(this.#client, object, namespace, (live) => this.#mayGo(live)),
        )
      await this.#delete(namespace)
    })
    if (failures.length > 0)
      throw new AggregateError(
        failures,
        `Could not remove all that the test made: ${failures.map(messageOf).join('; ')}`,
      )
  }

  async #join(object: SharedObject, body: { readonly metadata?: MetadataInput }): Promise<boolean> {
    this.#user ??= this.#client.create(Namespace, { metadata: { generateName: 'test-', labels: MADE_BY_TEST } })
    const metadata = { ...body.metadata, labels: { ...body.metadata?.labels, ...MADE_BY_TEST } }
    this.#shared.push(object)
    return join(this.#client, object, { ...body, metadata }, await this.#user)
  }

  async #isOurs({ metadata: { uid, namespace: name } }: KubeObject): Promise<boolean> {
    if (madeHere.has(uid)) return true
    return !!name && madeHere.has((await this.#client.get(Namespace, { name })).metadata.uid)
  }

  async #unchanged(live: KubeObject, call: Call, next: (call: Call) => Promise<KubeObject>): Promise<KubeObject> {
    if (equalJson(contentOf(await next({ ...call, dryRun: true })), contentOf(live))) return live
    throw new ConfigError(
      `Cannot apply ${live.kind} ${formatKey(live.metadata)}: the test did not make it, and the kit could not undo the ` +
        'change. Give the object a name of its own, or use patch() if you mean to change it.',
    )
  }

  async #delete({ apiVersion, kind: name, metadata }: KubeObject): Promise<void> {
    const kind = await this.#client.discover(apiVersion, name)
    // A conflict means that the name is now another object's.
    if (kind)
      await this.#client.delete(await this.#readable(kind), metadata, { uid: metadata.uid }).catch(ignoreStatus(409))
  }

  /** The version of a kind that needs no conversion by the operator. */
  #readable(kind: Kind): Promise<Kind> {
    const declared = this.#unattended.find((each) => resourceName(each) === resourceName(kind))
    return storedKind(this.#client, declared ?? kind)
  }

  /** Deletes the test's objects of one kind, and drops the finalizers that the operator would have removed. */
  async #release(declared: Kind): Promise<void> {
    const kind = await storedKind(this.#client, declared)
    for (const { metadata } of await this.deleteAll(kind)) {
      const finalizers = metadata.finalizers?.filter((name) => KUBERNETES_FINALIZER.test(name))
      if (finalizers?.length === metadata.finalizers?.length) continue
      await this.#client.patch(kind, metadata, { metadata: { uid: metadata.uid, finalizers } }).catch(ignoreStatus(404))
    }
  }

  /** Deleting a CRD deletes its objects, so it stays if someone has made one that is not being deleted anyway. */
  async #mayGo(object: KubeObject): Promise<boolean> {
    const { name } = object.metadata
    const crd = isCrd(object) && (await this.#client.find(CustomResourceDefinition, { name }))
    const kind = crd && servedKind(crd)
    if (!kind) return true
    const objects = await this.#client.list(kind, { metadataOnly: true }).catch((error: unknown) => {
      if (isApiError(error, 404)) return []
      throw error
    })
    for (const { metadata } of objects) {
      if (metadata.deletionTimestamp) continue
      const namespace = metadata.namespace
        ? await this.#client.find(Namespace, { name: metadata.namespace })
        : undefined
      if (metadata.namespace && (!namespace || namespace.metadata.deletionTimestamp)) continue
      noteOnStderr(`The CRD ${name} stays, because the test did not make the ${kind.kind} ${formatKey(metadata)}.`)
      return false
    }
    return true
  }
}
