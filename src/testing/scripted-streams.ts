import type { Client, Interceptor } from '../client/api.ts'
import { connect } from '../client/connect.ts'
import { sendStream } from '../client/streams/send.ts'
import { type FaultProxy, startProxy } from './proxy/proxy.ts'
import type { ScriptedKubelet } from './scripts.ts'

/** Leads the streams of the test's own client to the scripts, through a proxy that starts on first use and has no faults. */
export function scriptedStreams(
  kubeconfig: string,
  kubelet: ScriptedKubelet,
): Interceptor & { close(): Promise<void> } {
  let started: Promise<[Client, FaultProxy]> | undefined
  async function start(): Promise<[Client, FaultProxy]> {
    const proxy = await startProxy({ kubeconfig, kubelet, record: false })
    return [await connect({ kubeconfig: proxy.kubeconfig }), proxy]
  }
  return {
    async stream(call) {
      const [client] = await (started ??= start())
      return client.stream(call, sendStream)
    },
    async close() {
      for (const each of (await started) ?? []) await each.close()
    },
  }
}
