import type { LoopDeclaration } from '../controller/api/declaration.ts'
import { allows } from '../controller/api/runtime-kinds.ts'
import * as builtIn from '../kinds/index.ts'
import type { Kind } from '../resource/kind.ts'

/** These cannot be listed, are made by the cluster, or may be absent from an older one. */
const NO_CHILDREN =
  /Review$|^(Binding|ComponentStatus|Event|Endpoints|EndpointSlice|Lease|Node|Resource(Slice|Claim.*)|Device(Class|TaintRule)|MutatingAdmissionPolicy(Binding)?|ClusterTrustBundle|PodCertificateRequest|StorageVersionMigration|VolumeAttributesClass|IPAddress|ServiceCIDR)$/

/** The kinds that a controller's children may have, as far as that is known before it runs. */
export function childKinds({ owns, runtimeKinds }: LoopDeclaration): Kind[] {
  const allowed = Object.values<Kind>(builtIn).filter(
    (kind) => runtimeKinds && allows(runtimeKinds, kind) && !NO_CHILDREN.test(kind.kind),
  )
  return [...owns, ...allowed]
}
