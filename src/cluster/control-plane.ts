import { randomInt } from 'node:crypto'
import { get } from 'node:https'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { KeyPair } from '../webhook/certificates/x509.ts'
import { ConfigError } from '../resource/errors.ts'
import type { Binaries } from './binaries.ts'
import { type Access, writeCredentials, writeKubeconfig } from './credentials.ts'
import { etcdOnPorts, etcdOnSockets } from './etcd.ts'
import { apiServerFlags, CONTROLLER_MANAGER_FLAGS, etcdFlags, type EtcdUrls } from './flags.ts'
import { reservePort } from './port.ts'
import { type Program, startSupervisor } from './supervisor.ts'

const START_TIMEOUT = 180_000

export interface ControlPlaneOptions {
  /** The API server's port on 127.0.0.1. Default: a free one. */
  readonly port?: number
  /** The first two numbers of every Service's address, such as `10.96`. Default: a range on loopback. */
  readonly serviceNetwork?: string
  /** More flags for kube-apiserver. A repeated flag overrides the default. */
  readonly apiServerFlags?: readonly string[]
  /** False leaves out kube-controller-manager and its stand-in, and with them garbage collection and workloads. */
  readonly controllers?: boolean
  /** Whether etcd listens on loopback ports instead of socket files. Default: on Windows. */
  readonly etcdOnPorts?: boolean
  /** Abandons the start. */
  readonly signal?: AbortSignal
}

/** Running etcd, kube-apiserver and, where there is one, kube-controller-manager. */
export interface ControlPlane extends Access {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string
  /** The private folder with its credentials, data and logs. */
  readonly folder: string
  readonly etcd: EtcdUrls
  /** Signs its serving certificate, and any client certificate that it accepts. */
  readonly authority: KeyPair
  /** Rejects if one of its programs ends by itself. */
  readonly failure: Promise<never>
  /** Kills the API server, as a crash would. Stored objects stay. */
  stopApiServer(): Promise<void>
  /** Starts it again on the same port, and resolves once it is ready. */
  startApiServer(): Promise<void>
  restartControllers(): Promise<void>
  /** Kills the API server and etcd, runs `work`, which may replace the data in `<folder>/etcd`, and starts etcd again. */
  restartEtcd(work: () => Promise<void>): Promise<void>
  /** Ends every program and removes the folder. */
  stop(): Promise<void>
}

export async function startControlPlane(binaries: Binaries, options: ControlPlaneOptions): Promise<ControlPlane> {
  const { port, release } = await reservePort(options.port)
  const supervisor = await startSupervisor().catch((error: unknown) => {
    release()
    throw error
  })
  const { folder } = supervisor
  const ended = new AbortController()
  const releases = [release]
  let stopped: Promise<void> | undefined
  const stop = (): Promise<void> => {
    ended.abort(new Error('The local cluster has been stopped.'))
    return (stopped ??= supervisor.stop().finally(() => releases.forEach((each) => each())))
  }
  let fail: (error: unknown) => void
  const failure = new Promise<never>((_, reject) => (fail = reject))
  failure.catch((error: unknown) => ended.abort(error))
  const run = (name: string, command: string, args: readonly string[]): Program => {
    const program = supervisor.run(name, command, args)
    program.failure.catch(fail)
    return program
  }
  const until = async (what: string, check: () => boolean | Promise<boolean>, signal?: AbortSignal): Promise<void> => {
    for (const deadline = performance.now() + START_TIMEOUT; !(await check()); await sleep(50)) {
      ended.signal.throwIfAborted()
      signal?.throwIfAborted()
      if (performance.now() > deadline)
        throw new ConfigError(`The local cluster's ${what} was not ready after ${START_TIMEOUT / 1000} seconds.`)
    }
  }

  try {
    const onPorts = options.etcdOnPorts ?? process.platform === 'win32'
    const address = onPorts ? await etcdOnPorts(folder) : etcdOnSockets(folder)
    releases.push(address.release)
    let etcd = run('etcd', binaries.etcd, etcdFlags(address))
    // Services are dialled on loopback, so clusters side by side get different addresses.
    const network = options.serviceNetwork ?? `127.${randomInt(1, 255)}`
    const { admin, authority } = await writeCredentials(folder, `https://127.0.0.1:${port}`, `${network}.0.1`)
    const kubeconfig = await writeKubeconfig(join(folder, 'kubeconfig'), admin)
    // A first dial that fails costs the API server a second.
    await until('etcd', address.mayAnswer)

    const { controllerManager } = binaries
    const flags = [
      ...apiServerFlags(port, `${network}.0.0/16`, options.controllers ?? true, address),
      ...(options.apiServerFlags ?? []),
    ]
    let apiServer: Program | undefined
    let controllers: Program | undefined
    const startApiServer = async (signal?: AbortSignal): Promise<void> => {
      apiServer ??= run('kube-apiserver', binaries.apiServer, flags)
      await until('kube-apiserver', () => answers(admin, '/readyz'), signal)
      if (controllerManager) controllers ??= run('kube-controller-manager', controllerManager, CONTROLLER_MANAGER_FLAGS)
    }
    // Its informers would back off for up to a minute after an outage, so it stops and starts with the API server.
    const stopApiServer = async (): Promise<void> => {
      const programs = [controllers, apiServer]
      controllers = apiServer = undefined
      for (const program of programs) await program?.kill()
    }
    const restartControllers = async (): Promise<void> => {
      const old = controllers
      await old?.kill()
      if (controllerManager && old && old === controllers)
        controllers = run('kube-controller-manager', controllerManager, CONTROLLER_MANAGER_FLAGS)
    }
    const restartEtcd = async (work: () => Promise<void>): Promise<void> => {
      await stopApiServer()
      await etcd.kill()
      await address.clear()
      await work()
      etcd = run('etcd', binaries.etcd, etcdFlags(address))
    }

    await startApiServer(options.signal)
    const last = `/api/v1/namespaces/default${controllerManager ? '/serviceaccounts/default' : ''}`
    await until('default namespace', () => answers(admin, last), options.signal)
    const controls = { startApiServer, stopApiServer, restartControllers, restartEtcd, stop }
    return { ...admin, kubeconfig, folder, etcd: address, authority, failure, ...controls }
  } catch (error) {
    await stop()
    throw error
  }
}

function answers({ server, ca, token }: Access, path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const headers = { authorization: `Bearer ${token}` }
    get(server + path, { ca, headers, agent: false, signal: AbortSignal.timeout(5000) }, (response) => {
      resolve(response.resume().statusCode === 200)
    }).on('error', () => resolve(false))
  })
}
