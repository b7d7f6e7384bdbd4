import { randomBytes } from 'node:crypto'
import type { Client } from '../client/api.ts'
import { type NodeTarget, type Rule, RULE_PREFIX } from '../cluster/node/rules.ts'
import { Namespace } from '../kinds/core.ts'
import { formatLabels } from '../resource/selector.ts'
import type { NodeScripts, ScriptedKubelet } from './scripts.ts'

/** An order to the simulated node, in force until it is released. */
export interface Hold {
  release(): Promise<void>
}

/** How a container ends. */
export interface Exit {
  /** Default 1. */
  readonly exitCode?: number
  readonly message?: string
}

/**
 * Orders for the simulated node in one namespace. A target is a workload's, pod's or claim's name, or a
 * {@link NodeTarget}; with none, all are meant. An order covers what exists and what is created later.
 */
export interface SimulatedNode extends NodeScripts {
  /** Pods run but fail their readiness probes. */
  holdUnready(target?: string | NodeTarget): Promise<Hold>
  /** Containers wait with a reason, by default `ImagePullBackOff`. */
  holdWaiting(target?: string | NodeTarget, reason?: string, message?: string): Promise<Hold>
  /** New pods are not scheduled. */
  holdUnschedulable(target?: string | NodeTarget, message?: string): Promise<Hold>
  /** Deleted pods do not finish terminating. */
  holdTerminating(target?: string | NodeTarget): Promise<Hold>
  /** Containers go into `CrashLoopBackOff`, or the pod fails if it is never restarted. */
  crash(target?: string | NodeTarget, exit?: Exit): Promise<Hold>
  /** A Job's pods keep running, and succeed on release. */
  holdJob(target?: string | NodeTarget): Promise<Hold>
  /** A Job's pods fail, every retry included. */
  failJob(target?: string | NodeTarget, exit?: Exit): Promise<Hold>
  /** Claims are neither bound nor grown. */
  holdClaim(target?: string | NodeTarget): Promise<Hold>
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
