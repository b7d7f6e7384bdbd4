/**
 * Knows which operator the running code belongs to, so that a bare `connect()` can use that operator's cluster.
 *
 * An operator that is the whole process claims it. Any other is told from its host by an `AsyncLocalStorage`, which
 * slows every promise on Node 20, and so is used only when it is needed.
 */
import { AsyncLocalStorage } from 'node:async_hooks'
import { parseArgs } from 'node:util'
import { ConfigError } from '../../resource/errors.ts'
import type { Masker } from '../../resource/secrets.ts'
import { type Access, printable } from './access.ts'
import { findAccess } from './find-access.ts'

/** An operator's cluster. */
export interface Home {
  /** Absent while a command loads the operator's modules, before it has a cluster for them. */
  readonly access?: () => Promise<Access>
  /** The cluster's own address, if the operator reaches it through a proxy. */
  readonly upstream?: string
  readonly readOnly?: boolean
  readonly masker?: Masker
}

interface Homes {
  readonly storage: AsyncLocalStorage<Home | undefined>
  /** The operators that are running now. */
  readonly running: Set<Home>
  process?: Home
}

/** Defined as true in an operator's bundle, whose modules are evaluated before `main` reads the flags. */
declare const SETPOINT_BUNDLE: boolean | undefined

/** The command and the project may each have their own copy of Setpoint, and both must see the same homes. */
const KEY: unique symbol = Symbol.for('setpoint.homes')

function homes(): Homes {
  const holder: object & { [KEY]?: Homes } = globalThis
  return (holder[KEY] ??= {
    storage: new AsyncLocalStorage(),
    running: new Set(),
    process: typeof SETPOINT_BUNDLE === 'boolean' ? homeFromFlags(process.argv.slice(2)) : undefined,
  })
}

export function currentHome(): Home | undefined {
  const { storage, process } = homes()
  const home = storage.getStore()
  return home?.access ? home : (process ?? home)
}

/** Runs `work`, and all that it starts, as an operator's code; or with no home, as its host's. */
export function runAt<T>(home: Home | undefined, work: () => T): T {
  return homes().storage.run(home, work)
}

/** Runs `work`, which evaluates an operator's modules. */
export function runLoading<T>(work: () => T): T {
  return currentHome() ? work() : runAt({}, work)
}

/** From now on, all code in this process is the operator's. */
export function claimProcess(home: Home): void {
  homes().process = home
}

/** Counts an operator as running, until the returned function is called. */
export function markRunning(home: Home): () => void {
  homes().running.add(home)
  return () => void homes().running.delete(home)
}

/**
 * Finds the default cluster for code that belongs to no operator, and refuses it while an operator runs against another.
 * Such code may be the operator's all the same: a job that a handler hands to a module's queue loses its async context.
 */
export async function findHostAccess(): Promise<Access> {
  const found = await findAccess({})
  const server = printable(found.server)
  const operators = await Promise.all(
    [...homes().running].map(async ({ access, upstream }) => ({ own: await access?.(), upstream })),
  )
  // An operator that uses the pod's ServiceAccount runs with no home, so this may be one of its handlers.
  if (found.inPod && operators.some(({ own }) => own?.inPod)) return found
  for (const { own, upstream } of operators)
    if (own && server !== printable(own.server) && server !== upstream)
      throw new ConfigError(
        `Cannot tell which cluster connect() means: the default is ${server}, and an operator in this process runs against ` +
          `${upstream ?? printable(own.server)}. Call connect() in the handler itself and pass the client on, or give it a \`kubeconfig\` or \`context\`.`,
      )
  return found
}

/** The kubeconfig is read once, so a later `kubectl config use-context` moves nothing. */
export function homeAt(source: Parameters<typeof findAccess>[0]): Required<Pick<Home, 'access'>> {
  let access: Promise<Access> | undefined
  return { access: () => (access ??= findAccess(source)) }
}

/** Reads `--kubeconfig` and `--context`, and leaves it to `main` to refuse bad flags. */
export function homeFromFlags(args: readonly string[]): Home {
  const options = { kubeconfig: { type: 'string' }, context: { type: 'string' } } as const
  const { values } = parseArgs({ args: [...args], options, strict: false })
  const text = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined)
  return homeAt({ kubeconfig: text(values.kubeconfig), context: text(values.context) })
}
