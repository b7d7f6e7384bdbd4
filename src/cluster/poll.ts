import { setTimeout as sleep } from 'node:timers/promises'
import { ConfigError } from '../resource/errors.ts'

/** Asks until `problem` names none. After a minute, the last one that it named is the error. */
export async function untilNoProblem(problem: () => Promise<string | undefined>): Promise<void> {
  const deadline = performance.now() + 60_000
  for (let pause = 10; ; pause = Math.min(pause * 1.5, 250)) {
    const found = await problem()
    if (found === undefined) return
    if (performance.now() > deadline) throw new ConfigError(`After a minute, ${found}.`)
    await sleep(pause)
  }
}
