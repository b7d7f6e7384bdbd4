/** Applies a list of objects of any kinds, in an order in which they can be made, once all of them have been checked. */
import { parseManifests } from '../../documents/read.ts'
import { ConfigError, TerminalError } from '../../resource/errors.ts'
import { type Kind, resourceName, typeKey } from '../../resource/kind.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import { isReady } from '../../resource/readiness.ts'
import type { ApplyAllOptions, ChildOptions, Manifests } from '../api/context.ts'
import { ChildRefusedError, WaitingError } from '../api/errors.ts'
import { childId, describe } from '../api/report.ts'
import { allows, type RuntimeKinds } from '../api/runtime-kinds.ts'
import { valueAt } from '../children/field-set.ts'

export interface KindFinder {
  readonly declared: RuntimeKinds
  /** The kind that the server serves under a `typeKey`. */
  find(type: string): Promise<Kind | undefined>
  /** Watches a kind, and adds it to the parent's record. */
  use(kind: Kind): Promise<void>
  /** The cached child. */
  peek?(kind: Kind, key: ObjectKey): AnyObject | undefined
  /** Stores the record. */
  save(): Promise<void>
}

interface Entry {
  readonly kind: Kind
  readonly key: ObjectKey
  readonly body: object
}

/** Others are made in these, and go with them. So they come first, and are never deleted. */
const CONTAINERS = ['v1 Namespace', 'apiextensions.k8s.io/v1 CustomResourceDefinition']
/** What a pod needs in order to be admitted and to start. */
const EARLY =
  /^(v1 (ServiceAccount|Secret|ConfigMap|PersistentVolumeClaim|Service|LimitRange|ResourceQuota)$|(rbac\.authorization|scheduling|storage)\.k8s\.io\/)/
/** These send requests to a server, which the objects before them make. */
const LATE = /^(admissionregistration|apiregistration)\.k8s\.io\//

function stageOf({ kind }: Entry): number {
  const type = typeKey(kind)
  return CONTAINERS.includes(type) ? 0 : EARLY.test(type) ? 1 : LATE.test(type) ? 3 : 2
}

function refuse(problem: string, reason: string = 'InvalidManifest'): never {
  throw new TerminalError(problem, { reason })
}

async function objectsOf(given: Manifests): Promise<readonly object[]> {
  if (Array.isArray(given)) return given
  try {
    const files = Object.entries(typeof given === 'string' ? { manifests: given } : given)
    const parsed = await Promise.all(files.map(([name, text]) => parseManifests(text, name)))
    return parsed.flat().map(({ object }) => object)
  } catch (error) {
    if (error instanceof ConfigError) refuse(error.message)
    throw error
  }
}

function textAt(object: unknown, ...path: string[]): string {
  const value = valueAt(object, ...path)
  return typeof value === 'string' ? value : ''
}

/** People also put this on a live object, to save it from the next upgrade. */
export function asksToBeKept(object: unknown): boolean {
  return textAt(object, 'metadata', 'annotations', 'helm.sh/resource-policy') === 'keep'
}

/** `helm template` also prints the hooks that are for an uninstall, a rollback or a test, which Helm would not make now. */
function isForLater(object: unknown): boolean {
  const events = textAt(object, 'metadata', 'annotations', 'helm.sh/hook')
  return events !== '' && !/install|upgrade/.test(events)
}

/** The kinds that the CRDs among these objects will make the server serve. */
function kindsDefinedBy(objects: readonly object[]): Kind[] {
  return objects
    .filter((object) => textAt(object, 'kind') === 'CustomResourceDefinition')
    .flatMap((crd) =>
      [valueAt(crd, 'spec', 'versions')].flat().map((each): Kind => {
        const [group, version] = [textAt(crd, 'spec', 'group'), textAt(each, 'name')]
        const [kind, plural] = [textAt(crd, 'spec', 'names', 'kind'), textAt(crd, 'spec', 'names', 'plural')]
        const scope = textAt(crd, 'spec', 'scope') === 'Cluster' ? 'Cluster' : 'Namespaced'
        return { group, version, apiVersion: `${group}/${version}`, kind, plural, scope, hasStatus: false }
      }),
    )
}

async function entriesOf(
  objects: readonly object[],
  parent: AnyObject,
  finder: KindFinder,
  fallback?: string,
): Promise<Entry[]> {
  const kinds = new Map<string, Kind | undefined>(kindsDefinedBy(objects).map((kind) => [typeKey(kind), kind]))
  const entries = new Map<string, Entry>()
  for (const [index, body] of objects.entries()) {
    if (isForLater(body)) continue
    const [apiVersion, kindName, name] = [
      textAt(body, 'apiVersion'),
      textAt(body, 'kind'),
      textAt(body, 'metadata', 'name'),
    ]
    if (!/^([a-z0-9.-]+\/)?\w+$/.test(apiVersion) || !/^\w+$/.test(kindName) || !name)
      refuse(`Object ${index + 1} of the manifests needs apiVersion, kind and metadata.name.`)
    const type = typeKey({ apiVersion, kind: kindName })
    if (!kinds.has(type)) kinds.set(type, await finder.find(type))
    const kind = kinds.get(type)
    if (!kind)
      throw new ChildRefusedError(
        `The cluster does not serve ${kindName} of ${apiVersion}. Install its CRD, or use a version that it has.`,
        { reason: 'KindNotServed' },
      )
    if (!allows(finder.declared, kind))
      refuse(
        `The operator may not manage ${kindName} "${name}". Leave it out, or add ${resourceName(kind)} to the controller's "runtimeKinds".`,
        'KindNotAllowed',
      )

    const own = parent.metadata.namespace
    const namespace = kind.scope === 'Cluster' ? undefined : textAt(body, 'metadata', 'namespace') || fallback || own
    const key = { name, namespace }
    if (kind.scope === 'Namespaced' && !namespace) refuse(`${describe(kind, key)} needs a namespace.`)
    if (own && namespace !== own && !finder.declared.anywhere)
      refuse(
        `${describe(kind, key)} is outside the namespace ${own}. Leave it out, or have the operator allow kinds "anywhere".`,
        'OutsideNamespace',
      )
    if (entries.has(childId(kind, key))) refuse(`${describe(kind, key)} is in the manifests twice. Keep one.`)
    entries.set(childId(kind, key), { kind, key, body })
  }
  return [...entries.values()]
}

export async function applyAll(
  apply: (kind: Kind, key: ObjectKey, body: object, options: ChildOptions) => Promise<AnyObject>,
  parent: AnyObject,
  finder: KindFinder,
  given: Manifests,
  { namespace, ...options }: ApplyAllOptions = {},
): Promise<AnyObject[]> {
  const entries = await entriesOf(await objectsOf(given), parent, finder, namespace)
  const stored = new Map<Entry, AnyObject>()
  for (const stages of [[0], [1, 2, 3]]) {
    const batch = stages.flatMap((stage) => entries.filter((entry) => stageOf(entry) === stage))
    const kinds = new Map<string, Kind>()
    for (const type of new Set(batch.map(({ kind }) => typeKey(kind)))) {
      const kind = await finder.find(type)
      if (!kind) throw new WaitingError(`Waiting for the API server to serve ${type}.`)
      await finder.use(kind)
      kinds.set(type, kind)
    }
    await finder.save()
    for (const entry of batch) {
      const { kind, key, body } = entry
      const isContainer = stageOf(entry) === 0
      const isKept = [body, finder.peek?.(kind, key)].some(asksToBeKept)
      const own = isContainer
        ? { ...options, retain: true, recreate: undefined }
        : { ...options, ...(isKept && { retain: true }) }
      stored.set(entry, await apply(kinds.get(typeKey(kind)) ?? kind, key, body, own))
    }
    const pending = stages[0] === 0 && batch.find((entry) => !isReady(stored.get(entry)))
    if (pending) throw new WaitingError(`Waiting for ${describe(pending.kind, pending.key)} to be established.`)
  }
  return entries.flatMap((entry) => stored.get(entry) ?? [])
}
