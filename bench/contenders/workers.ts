import { reach, saw, type Seen, task, wrote } from './meter.ts'
import { CONCURRENCY } from './protocol.ts'

/**
 * The least that makes a controller of a bare client: once all objects are in, a fixed number of workers write their
 * status. Returns the function to call with every added or changed object.
 */
export function workers(writeStatus: (name: string, status: object) => Promise<unknown>): (object: Seen) => void {
  const names: string[] = []
  const work = async (): Promise<void> => {
    for (let name; (name = names.pop()); wrote()) await writeStatus(name, { stamp: task.stamp })
  }
  return (object) => {
    const calls = saw(object)
    if (calls <= task.count) names.push(object.metadata.name)
    if (calls !== task.count) return
    reach('cached')
    for (let i = 0; i < CONCURRENCY; i++) void work()
  }
}
