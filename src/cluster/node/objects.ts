import type { Client } from '../../client/api.ts'
import { Node } from '../../kinds/core.ts'
import { StorageClass } from '../../kinds/storage.ts'
import { timestamp } from '../../resource/conditions.ts'

export const NODE_NAME = 'simulated'
export const PROVISIONER = 'simulated.setpoint.dev'

/** Creates the Node and the default StorageClass. The Node has no address, so the API server never dials it. */
export async function registerNode(client: Client): Promise<void> {
  const capacity = { cpu: '1k', memory: '4Ti', pods: '100k' }
  const labels = { 'kubernetes.io/hostname': NODE_NAME, 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': 'amd64' }
  const ready = { type: 'Ready', status: 'True', reason: 'Simulated', message: 'No container runs on this node.' }
  await client.create(Node, {
    metadata: { name: NODE_NAME, labels },
    status: { capacity, allocatable: capacity, conditions: [{ ...ready, lastTransitionTime: timestamp() }] },
  })
  await client.create(StorageClass, {
    metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    provisioner: PROVISIONER,
    allowVolumeExpansion: true,
  })
}

/** What the node does next about one object. With neither field, the object is at rest. */
export interface Step {
  /** The write to make now. */
  readonly act?: () => Promise<unknown>
  /** Whether it waits for some other object, and so must be looked at again. */
  readonly blocked?: boolean
}
