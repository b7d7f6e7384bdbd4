import { randomBytes } from 'node:crypto'
import type { Client } from '../client/api.ts'
import { type NodeTarget, type Rule, RULE_PREFIX } from '../cluster/node/rules.ts'
import { Namespace } from '../kinds/core.ts'
import { formatLabels } from '../resource/selector.ts'
import type { NodeScripts, ScriptedKubelet } from './scripts.ts'

/** An order to the simulated node, in force until it is released. */
export interface Hold {
  /**
   * Ends the order, so that the pods or claims carry on as usual.
   *
   * @example
   * ```ts
   * const hold = await t.node.holdUnready('blog')
   * await t.settled()
   * await hold.release()
   * ```
   */
  release(): Promise<void>
}

/** How a container ends. */
export interface Exit {
  /** The container's exit code. Default 1. */
  readonly exitCode?: number
  /** The container's termination message. */
  readonly message?: string
}

/**
 * Orders for the simulated node in one namespace. A target is a workload's, pod's or claim's name, or a
 * {@link NodeTarget}; with none, all are meant. An order covers what exists and what is created later.
 */
export interface SimulatedNode extends NodeScripts {
  /**
   * Keeps pods running but not ready, as if their readiness probes failed.
   *
   * @example
   * ```ts
   * await t.node.holdUnready('blog')
   * await t.settled()
   * expect(isReady(await t.get(Site, 'blog'))).toBe(false)
   * ```
   */
  holdUnready(target?: string | NodeTarget): Promise<Hold>
  /**
   * Keeps containers waiting with a reason, by default `ImagePullBackOff`.
   *
   * @example
   * ```ts
   * await t.node.holdWaiting({ image: 'nginx:typo' }, 'ErrImagePull')
   * ```
   */
  holdWaiting(target?: string | NodeTarget, reason?: string, message?: string): Promise<Hold>
  /**
   * Keeps new pods from being scheduled.
   *
   * @example
   * ```ts
   * await t.node.holdUnschedulable('blog', '0/1 nodes are available: 1 Insufficient memory.')
   * ```
   */
  holdUnschedulable(target?: string | NodeTarget, message?: string): Promise<Hold>
  /**
   * Keeps deleted pods from finishing their termination.
   *
   * @example
   * ```ts
   * await t.node.holdTerminating({ labels: { site: 'blog' } })
   * ```
   */
  holdTerminating(target?: string | NodeTarget): Promise<Hold>
  /**
   * Puts containers into `CrashLoopBackOff`. A pod that is never restarted fails instead.
   *
   * @example
   * ```ts
   * const crash = await t.node.crash('blog', { exitCode: 137 })
   * await t.settled()
   * await crash.release()
   * await t.ready(Site, 'blog')
   * ```
   */
  crash(target?: string | NodeTarget, exit?: Exit): Promise<Hold>
  /**
   * Keeps a Job's pods running. They succeed when the hold is released.
   *
   * @example
   * ```ts
   * const migration = await t.node.holdJob('blog-migrate')
   * await t.apply(Site, 'blog', { spec: { image: 'nginx' } })
   * await t.settled()
   * await migration.release()
   * ```
   */
  holdJob(target?: string | NodeTarget): Promise<Hold>
  /**
   * Makes a Job's pods fail, including every retry.
   *
   * @example
   * ```ts
   * await t.node.failJob('blog-migrate', { exitCode: 2, message: 'The table is locked.' })
   * ```
   */
  failJob(target?: string | NodeTarget, exit?: Exit): Promise<Hold>
  /**
   * Keeps PersistentVolumeClaims from being bound or expanded.
   *
   * @example
   * ```ts
   * await t.node.holdClaim('blog-data')
   * ```
   */
  holdClaim(target?: string | NodeTarget): Promise<Hold>
  /**
   * Releases every order and every script in the test's namespace.
   *
   * @example
   * ```ts
   * await t.node.releaseAll()
   * await t.ready(Site, 'blog')
   * ```
   */
  releaseAll(): Promise<void>
}

let lastOrder = 0

export function simulatedNode(client: Client, namespace: string, kubelet: ScriptedKubelet): SimulatedNode {
  const annotate = async (annotations: Record<string, string | null>): Promise<void> => {
    await client.patch(Namespace, { name: namespace }, { metadata: { annotations } })
  }
  const order = async (target: string | NodeTarget = {}, what: Rule): Promise<Hold> => {
    const rule: Rule = { ...(typeof target === 'string' ? { name: target } : target), ...what }
    formatLabels(rule.labels)
    // Keys sort by time, so that the later of two orders wins.
    lastOrder = Math.max(lastOrder + 1, Date.now())
    const key = `${RULE_PREFIX}${lastOrder}-${randomBytes(3).toString('hex')}`
    await annotate({ [key]: JSON.stringify(rule) })
    return { release: () => annotate({ [key]: null }) }
  }
  return {
    ...kubelet.scripts,
    holdUnready: (target) => order(target, { effect: 'unready' }),
    holdWaiting: (target, reason, message) => order(target, { effect: 'wait', reason, message }),
    holdUnschedulable: (target, message) => order(target, { effect: 'unschedulable', message }),
    holdTerminating: (target) => order(target, { effect: 'terminating' }),
    crash: (target, exit) => order(target, { ...exit, effect: 'crash' }),
    holdJob: (target) => order(target, { effect: 'run' }),
    failJob: (target, exit) => order(target, { ...exit, effect: 'fail' }),
    holdClaim: (target) => order(target, { effect: 'pending' }),
    async releaseAll() {
      kubelet.releaseAll()
      const { annotations = {} } = (await client.get(Namespace, { name: namespace })).metadata
      const keys = Object.keys(annotations).filter((key) => key.startsWith(RULE_PREFIX))
      await annotate(Object.fromEntries(keys.map((key) => [key, null])))
    },
  }
}
