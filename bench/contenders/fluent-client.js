/** `kubernetes-fluent-client` as in its README: `RegisterKind`, `Watch`, which keeps a cache, and `PatchStatus`. */
import { GenericKind, K8s, RegisterKind } from 'kubernetes-fluent-client'
import { task } from './meter.ts'
import { GADGETS } from './protocol.ts'
import { workers } from './workers.ts'

class Gadget extends GenericKind {}
RegisterKind(Gadget, GADGETS)

const { namespace } = task
const handle = workers((name, status) => K8s(Gadget).PatchStatus({ metadata: { name, namespace }, status }))
await K8s(Gadget).InNamespace(namespace).Watch(handle).start()
