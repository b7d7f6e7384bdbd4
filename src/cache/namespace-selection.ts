/**
 * Keeps views to the namespaces that match a label selector, as they come and go.
 *
 * A namespace enters all views in one instant, once every one of its watches has synced, so no reconcile sees a parent
 * without its children. For the same reason it stays in the cache while a reconcile has it pinned, selected or not.
 */
import type { Informer } from './informer.ts'
import type { View } from './view.ts'

export interface InformerPool {
  /** The informer of a view in one namespace, unless the view leaves that out. Each is released once. */
  acquire(view: View, namespace: string): Informer | undefined
  release(informer: Informer): void
}

interface Member {
  matches: boolean
  pins: number
  isLoaded: boolean
  loaded: Promise<void>
  readonly informers: Map<View, Informer>
}

export class NamespaceSelection {
  /** The namespaces that match and have entered the views. */
  readonly selected: Set<string> = new Set()
  /** Whether those that matched at the start have all entered. */
  isSynced: boolean = false
  readonly #members: Map<string, Member> = new Map()
  readonly #views: Set<View> = new Set()
  readonly #pool: InformerPool
  readonly #signal: AbortSignal
  readonly #joined: () => void
  readonly #synced: Promise<void>

  /** @param namespaces - A view of the Namespace objects that match. */
  constructor(namespaces: View, pool: InformerPool, signal: AbortSignal, joined: () => void) {
    this.#pool = pool
    this.#signal = signal
    this.#joined = joined
    namespaces.onChange(({ key, current }) => {
      this.#memberOf(key).matches = current !== undefined
      this.#update(key)
    })
    this.#synced = Promise.all(namespaces.informers.map((each) => each.until(() => each.synced, signal)))
      .then(() => this.#loaded())
      .then(() => void (this.isSynced = true))
    this.#synced.catch(() => {})
  }

  /** Resolves once every namespace that is known to match has entered. Rejects if the cache stops first. */
  async synced(): Promise<void> {
    await this.#synced
    await this.#loaded()
  }

  add(view: View): void {
    this.#views.add(view)
    for (const [namespace, member] of this.#members) {
      this.#open(view, namespace, member)
      this.#update(namespace)
    }
  }

  remove(view: View): void {
    this.#views.delete(view)
    for (const { informers } of this.#members.values()) {
      const informer = informers.get(view)
      if (informer && informers.delete(view)) this.#pool.release(informer)
    }
  }

  /** Runs `work` with these namespaces in every view but those that are `selectedOnly`. */
  async pinned<T>(namespaces: readonly string[], work: () => Promise<T>): Promise<T> {
    const members = namespaces.map((namespace) => this.#memberOf(namespace))
    for (const member of members) member.pins++
    try {
      await Promise.all(members.map(({ loaded }) => loaded))
      return await work()
    } finally {
      for (const member of members) member.pins--
      for (const namespace of namespaces) this.#update(namespace)
    }
  }

  #loaded(): Promise<unknown> {
    return Promise.all([...this.#members.values()].map(({ loaded }) => loaded))
  }

  #memberOf(namespace: string): Member {
    const known = this.#members.get(namespace)
    if (known) return known
    const member: Member = { matches: false, pins: 0, isLoaded: false, loaded: Promise.resolve(), informers: new Map() }
    this.#members.set(namespace, member)
    for (const view of this.#views) this.#open(view, namespace, member)
    member.loaded = this.#load(namespace, member)
    member.loaded.catch(() => {})
    return member
  }

  #open(view: View, namespace: string, { informers }: Member): void {
    const informer = this.#pool.acquire(view, namespace)
    if (informer) informers.set(view, informer)
  }

  async #load(namespace: string, member: Member): Promise<void> {
    // The caller has yet to say why it wants the namespace.
    await Promise.resolve()
    // A map's iterator also visits the informers of views that are opened meanwhile.
    for (const informer of member.informers.values()) await informer.until(() => informer.synced, this.#signal)
    member.isLoaded = true
    if (this.#members.get(namespace) === member) this.#update(namespace)
  }

  #update(namespace: string): void {
    const member = this.#members.get(namespace)
    if (!member) return
    const { matches, pins, isLoaded, informers } = member
    const hasJoined = matches && isLoaded && !this.selected.has(namespace)
    if (hasJoined) this.selected.add(namespace)
    const hasLeft = !matches && this.selected.delete(namespace)
    for (const [view, informer] of informers)
      if (isLoaded && (matches || (pins > 0 && !view.options.selectedOnly))) view.attach(informer)
      else view.detach(informer)
    // Only parents hear of leaving. To any other listener it would look as if a child had been deleted.
    for (const [view, informer] of informers)
      if (hasJoined) view.announce(informer, 'added', !this.isSynced)
      else if (hasLeft && view.options.selectedOnly) view.announce(informer, 'removed', false)
    if (hasJoined) this.#joined()
    if (matches || pins > 0) return
    this.#members.delete(namespace)
    for (const informer of informers.values()) this.#pool.release(informer)
    informers.clear()
  }
}
