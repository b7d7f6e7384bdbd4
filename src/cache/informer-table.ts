import type { Kind } from '../resource/kind.ts'
import type { Informer } from './informer.ts'

function idOf({ apiVersion, plural }: Kind): string {
  return `${apiVersion} ${plural}`
}

/** Informers by kind and namespace, so that a write costs the same however many namespaces are watched. */
export class InformerTable {
  /** Those that cover every namespace are under the empty name. */
  readonly #byKind: Map<string, Map<string, readonly Informer[]>> = new Map()

  add(informer: Informer): void {
    this.#change(informer, (informers) => [...informers, informer])
  }

  delete(informer: Informer): void {
    this.#change(informer, (informers) => informers.filter((each) => each !== informer))
  }

  has(kind: Kind): boolean {
    return this.#byKind.has(idOf(kind))
  }

  ofKind(kind: Kind): Informer[] {
    return [...(this.#byKind.get(idOf(kind))?.values() ?? [])].flat()
  }

  /** Those that may hold an object of this kind and namespace. */
  covering(kind: Kind, namespace: string | undefined): readonly Informer[] {
    const byNamespace = this.#byKind.get(idOf(kind))
    const [everywhere = [], there] = [byNamespace?.get(''), namespace && byNamespace?.get(namespace)]
    return there ? [...everywhere, ...there] : everywhere
  }

  #change({ kind, selection }: Informer, change: (informers: readonly Informer[]) => readonly Informer[]): void {
    const [id, namespace] = [idOf(kind), selection.namespace ?? '']
    const byNamespace = this.#byKind.get(id) ?? new Map<string, readonly Informer[]>()
    const informers = change(byNamespace.get(namespace) ?? [])
    if (informers.length > 0) byNamespace.set(namespace, informers)
    else byNamespace.delete(namespace)
    if (byNamespace.size > 0) this.#byKind.set(id, byNamespace)
    else this.#byKind.delete(id)
  }
}
