import { TerminalError } from '../resource/errors.ts'
import { ParentChanged, Waiting } from './interruptions.ts'
import type { Pass } from './pass.ts'

/** Runs one part of a pass. Its failure is kept for the end, unless it leaves no point in going on. */
export async function attempt<T>(pass: Pass, work: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await work()
  } catch (error) {
    if (error instanceof ParentChanged || pass.signal.aborted) throw error
    pass.setbacks.push(error)
    return undefined
  }
}

/** Throws one of the kept failures: first one that is retried and shown, so that no other is forgotten. */
export function throwSetback({ setbacks, terminating }: Pass): void {
  const rank = (error: unknown): number => (error instanceof TerminalError ? 2 : error instanceof Waiting ? 1 : 0)
  if (setbacks.length > 0) throw setbacks.toSorted((a, b) => rank(a) - rank(b))[0]
  if (terminating) throw terminating
}
