import type { LimitFunction } from 'p-limit'
import type { ManifestObject } from '../documents/read.ts'
import { PersistentVolumeClaim } from '../kinds/core.ts'
import type { Operator } from '../operator/define-operator.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import type { TestCluster } from '../testing/cluster.ts'
import { groupVersions, type Versions } from '../webhook/conversion/conversion.ts'
import type { SwapFinder } from './checks/swaps.ts'
import type { SecretValues } from './report.ts'
import { childKinds } from '../testing/child-kinds.ts'
import type { Exception, Verification } from './verification.ts'

/** An object from `samples/`. */
export interface Sample {
  readonly object: ManifestObject
  /** The file's name, without folders. */
  readonly file?: string
}

/** What is being verified, and what all its runs share. */
export interface VerifyTarget {
  readonly operator: Operator
  /** The operator, with none of the state of an earlier one. */
  readonly fresh: () => Operator | Promise<Operator>
  readonly samples: readonly Sample[]
  /** Namespaces in which samples stay, instead of moving to the run's own. */
  readonly fixedNamespaces: readonly string[]
  readonly verification: Verification
  readonly cluster: TestCluster
  /** Whether the operator reaches beyond one namespace, so that runs must take turns. */
  readonly wide: boolean
  /** The time at which every run's clock starts. */
  readonly startTime: number
  /** The scenarios that end with the operator waiting for the clock. */
  readonly timed: ReadonlySet<string>
  readonly seed: number
  readonly exhaustive: boolean
  /** Milliseconds for one step to settle. */
  readonly timeout: number
  /** Limits how many runs go on at once. */
  readonly limit: LimitFunction
  readonly secrets: SecretValues
  readonly signal: AbortSignal
  /** Adds a remark to the report, once. */
  note(text: string): void
  /** Adds a warning that part of the operator was not examined, once. */
  readonly warn: (text: string) => void
  readonly swaps: SwapFinder
}

export function distinct(kinds: readonly Kind[]): Kind[] {
  return kinds.filter((kind, i) => kinds.findIndex((each) => resourceName(each) === resourceName(kind)) === i)
}

export function parentKinds({ controllers, watchers }: Operator): Kind[] {
  return distinct([...controllers, ...watchers].map(({ kind }) => kind))
}

/** The kinds that the operator can change, and claims, which its StatefulSets make. */
export function changedKinds(operator: Operator): Kind[] {
  const loops = [...operator.controllers, ...operator.watchers]
  const others = loops.flatMap((loop) => [...childKinds(loop), ...loop.writes.map(({ kind }) => kind)])
  return distinct([...parentKinds(operator), ...others, PersistentVolumeClaim])
}

/** The kinds that the operator converts, each with all its versions. */
export function convertedKinds({ webhooks }: Operator): Versions[] {
  return groupVersions([], webhooks)
}

export function isOfKind(object: { readonly apiVersion: string; readonly kind: string }, kind: Kind): boolean {
  return object.kind === kind.kind && object.apiVersion.replace(/\/?[^/]*$/, '') === kind.group
}

export function covers({ kind, name: wanted }: Exception, of: Kind, name: string): boolean {
  if (resourceName(kind) !== resourceName(of)) return false
  return wanted === undefined || (typeof wanted === 'string' ? wanted === name : name.search(wanted) >= 0)
}
