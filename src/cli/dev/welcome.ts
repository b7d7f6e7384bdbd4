/** What `dev` prints once the samples are ready, or after a short wait: their state, and commands to try. */
import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../../client/api.ts'
import { findProgram, pathFolders } from '../../cluster/tool-cache.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import { formatKey, type ObjectKey } from '../../resource/object.ts'
import { note, paint, print, shellExport, shellProgram, shellWord } from '../output.ts'
import { oneLine, readiness } from './report-line.ts'
import type { Session } from './session.ts'
import type { DevCluster } from './target.ts'

/** How long to wait for the samples to be ready before printing the advice anyway. */
const WAIT_FOR_SAMPLES = 3000
const LONGEST_FOLLOW = 120_000

interface OwnSample {
  readonly kind: Kind
  readonly key: ObjectKey
}

/** The samples of the operator's own kinds. Others have nothing to show. */
async function ownSamples(client: Client, session: Session): Promise<OwnSample[]> {
  const own: OwnSample[] = []
  for (const { apiVersion, kind: name, metadata: key } of session.samples.objects) {
    const kind = await client.discover(apiVersion, name)
    if (kind && session.running?.loaded.crds.some(({ metadata }) => metadata.name === resourceName(kind)))
      own.push({ kind, key })
  }
  return own
}

async function sayWhenReady(client: Client, { kind, key }: OwnSample, signal: AbortSignal): Promise<void> {
  for (
    const deadline = performance.now() + LONGEST_FOLLOW;
    performance.now() < deadline;
    await sleep(200, undefined, { signal })
  ) {
    const live = await client.find(kind, key)
    // A reconciled kind has a status from the start, so one without has nothing to wait for.
    if (!live || !('status' in live)) return
    if (readiness(live) === 'Ready') return print(paint('green', oneLine(`${kind.kind} ${formatKey(key)} is Ready.`)))
  }
}

function commandsFor({ kind, key: { name, namespace } }: OwnSample, client: Client): string[] {
  const where = namespace && namespace !== client.namespace ? ` -n ${namespace}` : ''
  return [`get ${kind.plural}${where}`, `describe ${kind.kind.toLowerCase()} ${shellWord(name)}${where}`]
}

export async function welcome(target: DevCluster, sessions: readonly Session[], signal: AbortSignal): Promise<void> {
  const { client, local } = target
  const bySession = await Promise.all(sessions.map((session) => ownSamples(client, session)))
  // A sample that can no longer be read, as after a change to its kind, is no reason to stop.
  const ready = Promise.allSettled(bySession.flat().map((sample) => sayWhenReady(client, sample, signal)))
  await Promise.race([ready, sleep(WAIT_FOR_SAMPLES)])
  signal.throwIfAborted()
  print()
  for (const { running } of sessions)
    if (running?.urls.inspector) print(`Inspector of ${running.loaded.name}: ${running.urls.inspector}`)
  if (local) {
    const onPath = findProgram('kubectl', pathFolders()) !== undefined
    const kubectl = onPath || !local.binaries.kubectl ? 'kubectl' : shellProgram(local.binaries.kubectl)
    const plane = local.usesStandIn
      ? 'The API server is real, and a stand-in runs the controllers'
      : 'The control plane is real'
    print(`\n${plane}. Pods are simulated: no container runs. In another terminal, try:\n`)
    print(shellExport('KUBECONFIG', local.kubeconfig))
    for (const command of [...bySession.flatMap(([first]) => (first ? commandsFor(first, client) : [])), 'get all'])
      print(`${kubectl} ${command}`)
    if (!onPath)
      note(
        local.binaries.kubectl
          ? `\nkubectl is not on your PATH. There is one at ${kubectl}`
          : '\nInstall kubectl first.',
      )
  }
  note(`\nSave a file to reload. Ctrl-C stops${local ? ' everything and deletes the cluster' : ' the operator'}.\n`)
}
