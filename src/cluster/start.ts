import type { Client } from '../client/api.ts'
import { connect } from '../client/connect.ts'
import { type Binaries, findBinaries, noteOnStderr, type Reporting, type VersionChoice } from './binaries.ts'
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from './control-plane.ts'
import { collectNewKinds } from './new-kinds.ts'
import { registerNode } from './node/objects.ts'
import { runNode } from './node/run.ts'

/** The options of {@link startCluster}. */
export interface ClusterOptions extends ControlPlaneOptions, Reporting, VersionChoice {
  /** False leaves out kube-controller-manager, and with it garbage collection and workloads. */
  readonly controllers?: boolean
  /** False leaves out the simulated node, so that pods and claims stay pending. */
  readonly node?: boolean
}

/** A running local cluster. */
export interface LocalCluster extends Omit<ControlPlane, 'restartControllers'> {
  readonly binaries: Binaries
  /** An administrator's client, closed by `stop()`. */
  readonly client: Client
}

/** Starts a real control plane on loopback, and the simulated node. Nothing of it outlives this process. */
export async function startCluster(options: ClusterOptions = {}): Promise<LocalCluster> {
  const { controllers = true, node = true, onNote = noteOnStderr } = options
  const found = await findBinaries(options)
  const binaries = controllers ? found : { ...found, controllerManager: undefined }
  if (controllers && !found.controllerManager)
    onNote(
      'There is no kube-controller-manager, so garbage collection and workloads are off: children outlive their ' +
        'owners, Deployments and Jobs get no pods, and claims stay pending. Put it on PATH to turn them on.',
    )

  const { restartControllers, ...plane } = await startControlPlane(binaries, options)
  const stopping = new AbortController()
  const loops: Promise<void>[] = []
  const clients: Client[] = []
  const stop = async (): Promise<void> => {
    stopping.abort()
    await Promise.all([...loops, ...clients.map((client) => client.close())])
    await plane.stop()
  }
  try {
    const client = await connect({ kubeconfig: plane.kubeconfig })
    const own = await connect({ kubeconfig: plane.kubeconfig, fieldManager: 'simulated-node' })
    clients.push(client, own)
    if (node) {
      await registerNode(own)
      loops.push(runNode(own, stopping.signal))
    }
    if (binaries.controllerManager) loops.push(collectNewKinds(own, restartControllers, stopping.signal))
    return { ...plane, binaries, client, stop }
  } catch (error) {
    await stop()
    throw error
  }
}
