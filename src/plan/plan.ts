/** Runs an operator's handlers once for each object, with every write a dry run. It takes no Lease and records no Event. */
import { Registry } from 'prom-client'
import type { Client } from '../client/api.ts'
import { homeAt, runAt } from '../client/config/home.ts'
import { clientFor, type ConnectOptions } from '../client/connect.ts'
import { chain } from '../client/interceptors.ts'
import { notingSecrets } from '../client/noting-secrets.ts'
import type { LoopDeclaration } from '../controller/api/declaration.ts'
import type { ObjectId, ReconcileReport, WriteRecord } from '../controller/api/report.ts'
import type { ControllerLoop } from '../controller/runtime/controller-loop.ts'
import { Manager } from '../controller/runtime/manager.ts'
import type { Manifest } from '../documents/read.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { hostServices } from '../operator/services.ts'
import { ConfigError } from '../resource/errors.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import { type AnyObject, formatKey } from '../resource/object.ts'
import { Masker } from '../resource/secrets.ts'
import type { ServiceOverride } from '../services/service.ts'
import { usedBy } from '../services/uses.ts'
import { silentLogger } from '../telemetry/logger.ts'
import { operatorLogger } from '../telemetry/masked-logger.ts'
import { noTracing } from '../telemetry/tracing.ts'
import { changesOf, type PlannedChange, streamsOf } from './changes.ts'
import { DryRun, idOf } from './dry-run.ts'
import { defaulter, INSTALL_CRDS, outdated, unserved } from './installed.ts'
import { tryManifest } from './manifests.ts'

export interface PlanOptions extends Pick<ConnectOptions, 'kubeconfig' | 'context'> {
  /** Default: all. The first is also that of `object`, and of manifests that name none. */
  readonly namespaces?: readonly string[]
  /** `kind/name`. */
  readonly object?: string
  readonly manifests?: readonly Manifest[]
  readonly services?: readonly ServiceOverride[]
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

type ObjectFilter = (kind: Kind, object: AnyObject) => boolean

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

/** A manifest of a parent selects that parent. Any other manifest selects every parent in its namespace. */
function around(tried: readonly WriteRecord[], loops: readonly LoopDeclaration[]): ObjectFilter {
  const isParent = ({ kind }: WriteRecord): boolean =>
    loops.some((loop) => resourceName(loop.kind) === resourceName(kind))
  return (kind, { metadata }) =>
    tried.some((each) =>
      isParent(each)
        ? idOf(each.kind, each) === idOf(kind, metadata)
        : !each.namespace || !metadata.namespace || each.namespace === metadata.namespace,
    )
}

/** The objects of each loop to plan for. Each is given the defaults of the new version's CRD. */
function chooseObjects(
  { cluster, loops }: Manager,
  dryRun: DryRun,
  isWanted: ObjectFilter,
  masker: Masker,
): [ControllerLoop, string[]][] {
  return loops.map((loop) => {
    const { kind } = loop.controller
    const withDefaults = defaulter(kind)
    const objects = [...loop.sources.parents.view.values()].filter((object) => isWanted(kind, object))
    for (const object of objects) {
      masker.include(object)
      cluster.cache.record(kind, dryRun.simulate(kind, withDefaults(object)))
    }
    return [loop, objects.map(({ metadata }) => formatKey(metadata)).sort((a, b) => a.localeCompare(b))]
  })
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

  const [log, registry] = [operatorLogger(silentLogger, masker), new Registry()]
  const services = hostServices(operator, { overrides: options.services }, log, all)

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

  const [dryRun, secrets] = [new DryRun(), masker.about()]
  const tried: WriteRecord[] = []
  for (const manifest of manifests ?? []) tried.push(await tryManifest(client, dryRun, secrets, manifest, home))
  const outside = tried.find(({ namespace }) => namespace && namespaces.length > 0 && !namespaces.includes(namespace))
  if (outside)
    throw new ConfigError(
      `${outside.kind.kind} ${formatKey(outside)} is outside --namespace. Add its namespace, or leave the flag out.`,
    )
  const isWanted: ObjectFilter = named
    ? (kind, { metadata }) => idOf(kind, metadata) === idOf(named.kind, named)
    : manifests
      ? around(tried, all)
      : () => true

  const reports: ReconcileReport[] = []
  const manager = new Manager({
    operator: operator.name,
    client: client.intercept(chain([...(operator.interceptors ?? []), notingSecrets(secrets), dryRun])),
    namespaces: namespaces.length > 0 ? namespaces : undefined,
    controllers: declarations,
    middleware: operator.middleware,
    dryRun: true,
    log,
    services,
    tracing: noTracing,
    registry,
    onReconcile: (report) => reports.push(report),
  })
  const { cache } = manager.cluster
  let objects = 0
  try {
    cache.start()
    const used = declarations.flatMap(usedBy)
    await new Promise((resolve, reject) => {
      services.start(registry, reject)
      void services.tried(used).then(resolve)
    })
    const unavailable = services.whyUnavailable(used)
    if (unavailable) throw new ConfigError(`Cannot plan ${operator.name}. ${unavailable}`)
    await Promise.race([cache.synced(), dryRun.failure])
    for (const [loop, keys] of chooseObjects(manager, dryRun, isWanted, secrets)) {
      const earlier = reports.length
      await loop.runOnce(keys)
      objects += keys.length
      // In the order of the keys, and not that in which they finished.
      reports.push(...reports.splice(earlier).sort((a, b) => formatKey(a.object).localeCompare(formatKey(b.object))))
    }
  } finally {
    await Promise.all([manager.stopLoops(), cache.stop()])
    await services.stop()
  }
  if (named && objects === 0 && errors.size === 0)
    throw new ConfigError(
      `There is no ${named.kind.kind} "${formatKey(named)}" that ${operator.name} handles. Check --namespace.`,
    )

  for (const { object, result, message = '' } of reports) {
    const [who, why] = [`${object.kind.kind} ${formatKey(object)}`, secrets.mask(message)]
    if (result === 'error') errors.add(`${who} failed, so its plan may be incomplete: ${why}`)
    if (result === 'stalled') errors.add(`${who} would be stalled: ${why}`)
    if (result === 'waiting') warnings.add(`${who} has more to do later: ${why}`)
  }
  // The status that reports a failure says no more than the error does.
  const writes = reports.flatMap(({ result, writes: some }) =>
    result === 'error' || result === 'stalled' ? some.filter(({ subresource }) => subresource !== 'status') : some,
  )
  const users = new Set(tried.map((each) => idOf(each.kind, each)))
  const changes = changesOf(
    [...tried, ...writes],
    dryRun,
    (text) => secrets.mask(text),
    (id) => users.has(id),
  )
  changes.push(...streamsOf(dryRun, (text) => secrets.mask(text)))
  return { server: client.server, objects, changes, warnings: [...warnings], errors: [...errors] }
}
