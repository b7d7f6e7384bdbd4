import { installCrds } from '../src/cluster/install.ts'
import { type LocalCluster, startCluster } from '../src/cluster/start.ts'
import { Namespace } from '../src/kinds/index.ts'
import { crdOf } from '../src/schema/crd.ts'
import { Child } from './child.ts'
import { EDIT, now, type Task } from './contenders/protocol.ts'
import { Gadget } from './contenders/setpoint/src/gadget.ts'
import type { Contender } from './field.ts'
import { addGadgets, nameOf } from './population.ts'

export interface Population {
  readonly namespace: string
  readonly count: number
  /** Of one object, as JSON. */
  readonly bytes: number
}

/** A control plane with no controllers and no node, so that nothing runs but the contender. */
export class Arena {
  readonly cluster: LocalCluster
  readonly #populations: Map<number, Population> = new Map()
  #edits: number = 0

  constructor(cluster: LocalCluster) {
    this.cluster = cluster
  }

  static async start(): Promise<Arena> {
    const cluster = await startCluster({ controllers: false, node: false })
    await installCrds(cluster.client, [crdOf([Gadget])])
    return new Arena(cluster)
  }

  async namespace(name: string): Promise<string> {
    await this.cluster.client.apply(Namespace, { metadata: { name } })
    return name
  }

  /** A namespace with this many Gadgets. Rows share it. */
  async gadgets(count: number): Promise<Population> {
    const known = this.#populations.get(count)
    if (known) return known
    const namespace = await this.namespace(`gadgets-${count}`)
    const population = { namespace, count, bytes: await addGadgets(this.cluster, namespace, count) }
    this.#populations.set(count, population)
    return population
  }

  launch(contender: Contender, task: Task, flags: readonly string[] = []): Child {
    const env = { KUBECONFIG: this.cluster.kubeconfig, BENCH_TASK: JSON.stringify(task) }
    return new Child('node', [...contender.args(task), ...flags], env)
  }

  /** Runs a contender for as long as `measure` takes. */
  async run<T>(contender: Contender, task: Task, measure: (child: Child) => Promise<T>, flags?: string[]): Promise<T> {
    const child = this.launch(contender, task, flags)
    return measure(child).finally(() => child.stop())
  }

  /** Edits a Gadget. Returns the milliseconds from sending the edit to the handler's first sight of it. */
  async edit(child: Child, namespace: string, i: number): Promise<number> {
    const edit = String(++this.#edits)
    const [from, sent] = [child.messages.length, now()]
    await this.cluster.client.patch(
      Gadget,
      { namespace, name: nameOf(i) },
      { metadata: { annotations: { [EDIT]: edit } } },
    )
    const seen = await child.until('sight of an edit', () =>
      child.messages
        .slice(from)
        .filter((each) => each.type === 'edit')
        .find((each) => each.edit === edit),
    )
    return seen.at - sent
  }
}
