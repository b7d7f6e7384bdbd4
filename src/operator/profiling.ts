/**
 * Serves CPU and heap profiles of the running process, on loopback alone.
 *
 * Both hold only function names, positions and amounts. There is no heap snapshot: it would hold every cached Secret
 * and the operator's credentials, and taking one blocks the process for longer than a Lease lasts.
 */
import { createServer, type IncomingMessage } from 'node:http'
import { Session } from 'node:inspector/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { type Address, listen, type Listening } from './address.ts'

type Answer = readonly [code: number, body: string | object]

const FLAG = 'profiling-bind-address'
const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i
const DEFAULT_SECONDS = 30
const MOST_SECONDS = 300
/** The mean number of bytes between two sampled allocations. */
const SAMPLING_INTERVAL = 128 * 1024

export async function serveProfiles({ host = '127.0.0.1', port }: Address): Promise<Listening> {
  if (!LOOPBACK.test(host))
    throw new ConfigError(
      `Cannot serve profiles on ${host}: they have no authentication. Give --${FLAG}=:${port}, and use kubectl port-forward.`,
    )
  // This session is within the process. It opens no debugger's port.
  const session = new Session()
  let isProfiling = false

  async function cpuProfile(seconds: number, signal: AbortSignal): Promise<Answer> {
    if (!(seconds > 0 && seconds <= MOST_SECONDS)) return [400, `Give seconds above 0 and up to ${MOST_SECONDS}.`]
    if (isProfiling) return [409, 'Another CPU profile is being taken.']
    isProfiling = true
    try {
      await session.post('Profiler.enable')
      await session.post('Profiler.start')
      await sleep(seconds * 1000, undefined, { signal })
      return [200, (await session.post('Profiler.stop')).profile]
    } finally {
      isProfiling = false
      await session.post('Profiler.disable')
    }
  }

  async function answer({ method, headers, url = '' }: IncomingMessage, signal: AbortSignal): Promise<Answer> {
    // A web page can reach loopback under its own site's name, through DNS rebinding.
    if (!LOOPBACK.test(headers.host?.replace(/:\d+$/, '') ?? '')) return [403, 'Ask for localhost or 127.0.0.1.']
    if (method !== 'GET') return [405, 'Use GET.']
    const { pathname, searchParams } = new URL(url, 'http://localhost')
    if (pathname === '/cpu') return cpuProfile(Number(searchParams.get('seconds') ?? DEFAULT_SECONDS), signal)
    if (pathname === '/heap') return [200, (await session.post('HeapProfiler.getSamplingProfile')).profile]
    return [404, 'Try /cpu?seconds=30 or /heap.']
  }

  const server = createServer((request, response) => {
    const left = new AbortController()
    response.once('close', () => left.abort())
    void answer(request, left.signal)
      .catch((error: unknown): Answer => [500, `Cannot take the profile: ${messageOf(error)}`])
      .then(([code, body]) => {
        const [type, text] =
          typeof body === 'string' ? ['text/plain', body] : ['application/json', JSON.stringify(body)]
        response.writeHead(code, { 'content-type': type, 'x-content-type-options': 'nosniff' }).end(`${text}\n`)
      })
  })
  const listening = await listen(server, FLAG, { host, port })
  session.connect()
  // From the start, so that a profile accounts for all that is still in memory.
  await session.post('HeapProfiler.startSampling', { samplingInterval: SAMPLING_INTERVAL })
  return {
    url: listening.url,
    async close() {
      await listening.close()
      await session.post('HeapProfiler.stopSampling')
      session.disconnect()
    },
  }
}
