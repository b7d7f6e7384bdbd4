/** Lets a fixed number of jobs run at once, first come first served. */
export class Slots {
  readonly size: number
  readonly #waiting: (() => void)[] = []
  readonly #jobs: Set<Promise<unknown>> = new Set()
  #used: number = 0

  constructor(size: number) {
    this.size = size
  }

  /** Resolves once the jobs that have asked so far have ended. */
  async drained(): Promise<void> {
    while (this.#jobs.size > 0) await Promise.allSettled(this.#jobs)
  }

  use<T>(job: () => Promise<T>): Promise<T> {
    const running = this.#use(job).finally(() => this.#jobs.delete(running))
    this.#jobs.add(running)
    return running
  }

  async #use<T>(job: () => Promise<T>): Promise<T> {
    if (this.#used < this.size) this.#used++
    else await new Promise<void>((resolve) => this.#waiting.push(resolve))
    try {
      return await job()
    } finally {
      const next = this.#waiting.shift()
      if (next) next()
      else this.#used--
    }
  }
}
