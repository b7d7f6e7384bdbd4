/** Runs an operator's handlers once for each object, with every write a dry run. It takes no Lease and records no Event. */
import { Registry } from 'prom-client'
import type { Client } from '../../client/api.ts'
import { clientFor, type ConnectOptions } from '../../client/connect.ts'
import { homeAt, runAt } from '../../client/home.ts'
import type { LoopDeclaration } from '../../controller/declaration.ts'
import { Engine } from '../../controller/engine.ts'
import type { Loop } from '../../controller/loop.ts'
import type { ObjectId, ReconcileReport, WriteRecord } from '../../controller/report.ts'
import type { Manifest } from '../../documents/read.ts'
import { soleAuthority } from '../../lease/authority.ts'
import { ConfigError } from '../../resource/errors.ts'
import { deepFreeze } from '../../resource/json.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import { type AnyObject, formatKey } from '../../resource/object.ts'
import { Masker } from '../../resource/secrets.ts'
import { silentLogger } from '../../telemetry/logger.ts'
import { operatorLogger } from '../../telemetry/masked-logger.ts'
import { noTracing } from '../../telemetry/tracing.ts'
import type { OperatorDeclaration } from '../declaration.ts'
import { changesOf, type PlannedChange } from './changes.ts'
import { defaulter, INSTALL_CRDS, outdated, unserved } from './installed.ts'
import { tryManifest } from './manifests.ts'
import { idOf, Rehearsal } from './rehearsal.ts'

export interface PlanOptions extends Pick<ConnectOptions, 'kubeconfig' | 'context'> {
  /** Default: all. The first is also that of `object`, and of manifests that name none. */
  readonly namespaces?: readonly string[]
  /** `kind/name`. */
  readonly object?: string
  readonly manifests?: readonly Manifest[]
}

export interface Plan {
  readonly server: string
  /** How many objects the handlers ran for. */
  readonly objects: number
  readonly changes: readonly PlannedChange[]
  readonly warnings: readonly string[]
  /** What could not be planned. */
  readonly errors: readonly string[]
}

type Filter = (kind: Kind, object: AnyObject) => boolean

export async function planOperator(operator: OperatorDeclaration, options: PlanOptions = {}): Promise<Plan> {
  const masker = new Masker(operator.publicSecretKeys)
  const home = { ...homeAt(options), readOnly: true, masker }
  const client = clientFor(await home.access(), { fieldManager: operator.name, userAgent: `${operator.name}-plan` })
  try {
    return await runAt(home, () => plan(operator, client, masker, options))
  } finally {
    await client.close()
  }
}

function findNamed(loops: readonly LoopDeclaration[], text: string, namespace: string): ObjectId {
  const [word = '', name, ...rest] = text.split('/')
  const kinds = loops.map(({ kind }) => kind)
  const namesOf = (kind: Kind): string[] => [
    kind.kind.toLowerCase(),
    kind.plural,
    ...(kind.definition?.shortNames ?? []),
  ]
  const kind = kinds.find((each) =>
    namesOf(each).some((it) => [it, `${it}.${each.group}`].includes(word.toLowerCase())),
  )
  if (kind && name && rest.length === 0)
    return { kind, name, namespace: kind.scope === 'Cluster' ? undefined : namespace }
  const known = [...new Set(kinds.map((each) => `${each.kind.toLowerCase()}/<name>`))].join(' or ')
  throw new ConfigError(`Cannot plan "${text}": write ${known}, and give its namespace with --namespace.`)
}

/** A manifest of a parent stands for itself. Any other may matter to the parents near it. */
function around(tried: readonly WriteRecord[], loops: readonly LoopDeclaration[]): Filter {
  const isParent = ({ kind }: WriteRecord): boolean =>
    loops.some((loop) => resourceName(loop.kind) === resourceName(kind))
  return (kind, { metadata }) =>
    tried.some((each) =>
      isParent(each)
        ? idOf(each.kind, each) === idOf(kind, metadata)
        : !each.namespace || !metadata.namespace || each.namespace === metadata.namespace,
    )
}

async function runLoop(
  loop: Loop,
  isWanted: Filter,
  masker: Masker,
): Promise<{ objects: number; reports: ReconcileReport[] }> {
  const { kind } = loop.setup.declaration
  const withDefaults = defaulter(kind)
  const objects = [...loop.setup.parents.view.values()]
    .filter((object) => isWanted(kind, object))
    .sort((a, b) => formatKey(a.metadata).localeCompare(formatKey(b.metadata)))
  for (const object of objects) masker.include(object)
  const reports: (ReconcileReport | undefined)[] = []
  const queue = objects.entries()
  const work = async (): Promise<void> => {
    for (const [i, object] of queue) {
      const permit = soleAuthority.enter(formatKey(object.metadata))
      reports[i] = permit && (await loop.runOnce(deepFreeze(withDefaults(object)), permit))
    }
  }
  await Promise.all(Array.from({ length: Math.min(loop.concurrency, objects.length) }, work))
  return { objects: objects.length, reports: reports.filter((report) => report !== undefined) }
}

async function plan(
  operator: OperatorDeclaration,
  client: Client,
  masker: Masker,
  options: PlanOptions,
): Promise<Plan> {
  const { namespaces = [], manifests } = options
  const [home = client.namespace] = namespaces
  const all = [...operator.controllers, ...operator.watchers]
  const named = options.object === undefined ? undefined : findNamed(all, options.object, home)
  const [warnings, errors] = [new Set<string>(), new Set<string>()]

  const lacking = await Promise.all(all.map((loop) => unserved(client, loop)))
  const declarations = all.filter((_, i) => lacking[i]?.length === 0)
  for (const [i, loop] of all.entries())
    for (const kind of lacking[i] ?? []) {
      const remedy = kind.definition ? INSTALL_CRDS : 'Install its CRD first.'
      const text = `The cluster does not serve ${resourceName(kind)} ${kind.version}, so "${loop.name}" was not planned. ${remedy}`
      // A kind that is new in this version has no objects to plan for.
      ;(kind === loop.kind && declarations.length > 0 ? warnings : errors).add(text)
    }
  if (declarations.length === 0 && errors.size > 0) throw new ConfigError([...errors].join('\n'))
  for (const warning of await Promise.all(declarations.map(({ kind }) => outdated(client, kind))))
    if (warning) warnings.add(warning)

  const rehearsal = new Rehearsal(client, masker.about())
  const tried: WriteRecord[] = []
  for (const manifest of manifests ?? []) tried.push(await tryManifest(rehearsal, manifest, home))
  const outside = tried.find(({ namespace }) => namespace && namespaces.length > 0 && !namespaces.includes(namespace))
  if (outside)
    throw new ConfigError(
      `${outside.kind.kind} ${formatKey(outside)} is outside --namespace. Add its namespace, or leave the flag out.`,
    )
  const isWanted: Filter = named
    ? (kind, { metadata }) => idOf(kind, metadata) === idOf(named.kind, named)
    : manifests
      ? around(tried, all)
      : () => true

  const engine = new Engine({
    operator: operator.name,
    client: rehearsal.client,
    namespaces: namespaces.length > 0 ? namespaces : undefined,
    declarations,
    dryRun: true,
    log: operatorLogger(silentLogger, masker),
    tracing: noTracing,
    registry: new Registry(),
    onReconcile() {},
  })
  const reports: ReconcileReport[] = []
  let objects = 0
  try {
    engine.cache.start()
    await Promise.race([engine.cache.synced(), rehearsal.failure])
    for (const loop of engine.loops) {
      const result = await runLoop(loop, isWanted, rehearsal.secrets)
      objects += result.objects
      reports.push(...result.reports)
    }
  } finally {
    await Promise.all([engine.stopLoops(), engine.cache.stop()])
  }
  if (named && objects === 0 && errors.size === 0)
    throw new ConfigError(
      `There is no ${named.kind.kind} "${formatKey(named)}" that ${operator.name} handles. Check --namespace.`,
    )

  for (const { object, result, message = '' } of reports) {
    const [who, why] = [`${object.kind.kind} ${formatKey(object)}`, rehearsal.secrets.mask(message)]
    if (result === 'error') errors.add(`${who} failed, so its plan may be incomplete: ${why}`)
    if (result === 'stalled') errors.add(`${who} would be stalled: ${why}`)
    if (result === 'waiting') warnings.add(`${who} has more to do later: ${why}`)
  }
  // The status that reports a failure says no more than the error does.
  const writes = reports.flatMap(({ result, writes: some }) =>
    result === 'error' || result === 'stalled' ? some.filter(({ subresource }) => subresource !== 'status') : some,
  )
  const changes = changesOf([...tried, ...writes], rehearsal)
  return { server: client.server, objects, changes, warnings: [...warnings], errors: [...errors] }
}
