export type Signals = readonly (AbortSignal | undefined)[]
type Listener = (reason: unknown) => void

/** One real listener a signal: Node warns above ten, and `AbortSignal.any` leaks on long-lived signals. */
const listeners = new WeakMap<AbortSignal, Set<Listener>>()

function listenersOf(signal: AbortSignal): Set<Listener> {
  const known = listeners.get(signal)
  if (known) return known
  const created = new Set<Listener>()
  listeners.set(signal, created)
  signal.addEventListener('abort', () => created.forEach((listener) => listener(signal.reason)), { once: true })
  return created
}

export function throwIfAborted(signals: Signals): void {
  for (const signal of signals) signal?.throwIfAborted()
}

/** Calls `listener` when a signal fires from now on. Returns the way to stop listening. */
export function onAbort(signals: Signals, listener: Listener): () => void {
  for (const signal of signals) if (signal) listenersOf(signal).add(listener)
  return () => {
    for (const signal of signals) if (signal) listenersOf(signal).delete(listener)
  }
}

/** Stops waiting when a signal fires. The work itself goes on, since others may share it. */
export function abortable<T>(work: Promise<T>, signals: Signals): Promise<T> {
  return new Promise((resolve, reject) => {
    void work.then(resolve, reject).finally(onAbort(signals, reject))
    throwIfAborted(signals)
  })
}

export async function sleep(milliseconds: number, signals: Signals): Promise<void> {
  let timer: NodeJS.Timeout | undefined
  try {
    await abortable(new Promise((resolve) => (timer = setTimeout(resolve, milliseconds))), signals)
  } finally {
    clearTimeout(timer)
  }
}

const GRACE = 100

/** A time limit on the network. Once due it lets sockets be read, in case it was our own event loop that was late. */
export class Deadline {
  readonly #timer: NodeJS.Timeout
  #grace: NodeJS.Timeout | undefined

  constructor(milliseconds: number, expire: () => void) {
    this.#timer = setTimeout(() => (this.#grace = setTimeout(expire, GRACE)), milliseconds)
  }

  restart(): void {
    clearTimeout(this.#grace)
    this.#timer.refresh()
  }

  clear(): void {
    clearTimeout(this.#grace)
    clearTimeout(this.#timer)
  }
}

/** Lets a fixed number of holders in, first come first served. */
export class Semaphore {
  readonly #waiting = new Set<() => void>()
  #free: number

  constructor(count: number) {
    this.#free = count
  }

  /** Gives a promise only if there is a wait. */
  take(signals: Signals): Promise<void> | undefined {
    if (this.#free > 0) {
      this.#free--
      return undefined
    }
    return new Promise((resolve, reject) => {
      const admit = (): void => resolve(stopListening())
      const stopListening = onAbort(signals, (reason) => {
        this.#waiting.delete(admit)
        stopListening()
        reject(reason)
      })
      this.#waiting.add(admit)
    })
  }

  release(): void {
    const [next] = this.#waiting
    if (next) {
      this.#waiting.delete(next)
      next()
    } else this.#free++
  }
}
