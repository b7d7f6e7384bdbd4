import type { Client } from '../client/api.ts'
import { connect } from '../client/connect.ts'
import { type Binaries, findBinaries, noteOnStderr, type Reporting, type VersionChoice } from './binaries.ts'
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from './control-plane.ts'
import { collectNewKinds } from './new-kinds.ts'
import { registerNode } from './node/objects.ts'
import { runNode } from './node/run.ts'
import { type StandIn, startStandIn } from './stand-in/run.ts'

/** The options of {@link startCluster}. */
export interface ClusterOptions extends ControlPlaneOptions, Reporting, VersionChoice {
  /** False leaves out the simulated node, so that pods and claims stay pending. */
  readonly node?: boolean
}

/** A running local cluster. */
export interface LocalCluster extends Omit<ControlPlane, 'restartControllers'> {
  readonly binaries: Binaries
  /** Whether Setpoint's stand-in does the work of kube-controller-manager, because none was found. */
  readonly usesStandIn: boolean
  /** An administrator's client, closed by `stop()`. */
  readonly client: Client
}

/** Starts a real control plane on loopback, and the simulated node. Nothing of it outlives this process. */
export async function startCluster(options: ClusterOptions = {}): Promise<LocalCluster> {
  const { controllers = true, node = true, onNote = noteOnStderr } = options
  const found = await findBinaries(options)
  const binaries = controllers ? found : { ...found, controllerManager: undefined }
  const usesStandIn = controllers && !found.controllerManager
  if (usesStandIn)
    onNote(
      "Found no kube-controller-manager, so Setpoint's stand-in collects garbage and runs workloads. " +
        'A real one is used instead if it is on PATH.',
    )

  const { restartControllers, ...plane } = await startControlPlane(binaries, options)
  const stopping = new AbortController()
  const loops: Promise<void>[] = []
  const clients: Client[] = []
  let standIn: StandIn | undefined
  const stop = async (): Promise<void> => {
    stopping.abort()
    await Promise.all([standIn?.stop(), ...loops, ...clients.map((client) => client.close())])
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
    if (usesStandIn) standIn = await startStandIn(plane)
    return { ...plane, binaries, usesStandIn, client, stop }
  } catch (error) {
    await stop()
    throw error
  }
}
