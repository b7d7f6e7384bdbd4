import { type Binaries, findBinaries } from './binaries.ts'
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from './control-plane.ts'

/** The options of {@link startCluster}. */
export interface ClusterOptions extends ControlPlaneOptions {
  /** False leaves out kube-controller-manager, and with it garbage collection and workloads. */
  readonly controllers?: boolean
}

/** A running local cluster. */
export interface LocalCluster extends ControlPlane {
  readonly binaries: Binaries
}

/** Starts a real control plane on loopback. Nothing of it outlives this process. */
export async function startCluster(options: ClusterOptions = {}): Promise<LocalCluster> {
  const found = await findBinaries()
  const binaries = options.controllers === false ? { ...found, controllerManager: undefined } : found
  return { ...(await startControlPlane(binaries, options)), binaries }
}
