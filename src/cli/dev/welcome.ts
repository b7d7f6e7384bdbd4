/** What `dev` says once the samples have had their chance: how they are doing, and what to try. */
import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../../client/api.ts'
import { findProgram, pathFolders } from '../../cluster/tool-cache.ts'
import { resourceName } from '../../resource/kind.ts'
import { formatKey, type KubeObject } from '../../resource/object.ts'
import { note, paint, print, shellWord } from '../output.ts'
import { oneLine, readiness } from './report-line.ts'
import type { Session } from './session.ts'
import type { Target } from './target.ts'

const PATIENCE = 20_000

interface Shown {
  readonly state: string
  readonly commands: readonly string[]
}

/** Waits for a sample of one of the operator's own kinds. Other samples have nothing to show. */
async function follow(client: Client, session: Session, sample: KubeObject, signal: AbortSignal): Promise<Shown[]> {
  const kind = await client.discover(sample.apiVersion, sample.kind)
  if (!kind || !session.running?.loaded.crds.some(({ metadata }) => metadata.name === resourceName(kind))) return []
  const { name, namespace } = sample.metadata
  const deadline = performance.now() + PATIENCE
  for (; ; await sleep(100, undefined, { signal })) {
    const live = await client.find(kind, sample.metadata)
    // A reconciled kind has a status from the start, so one without has nothing to wait for.
    if (!live || !('status' in live)) return []
    const state = readiness(live) ?? 'not ready'
    if (state !== 'Ready' && performance.now() < deadline) continue
    const where = namespace && namespace !== client.namespace ? ` -n ${namespace}` : ''
    return [
      {
        state: paint(
          state === 'Ready' ? 'green' : 'yellow',
          oneLine(`${kind.kind} ${formatKey(live.metadata)} is ${state}.`),
        ),
        commands: [`get ${kind.plural}${where}`, `describe ${kind.kind.toLowerCase()} ${shellWord(name)}${where}`],
      },
    ]
  }
}

export async function welcome(target: Target, sessions: readonly Session[], signal: AbortSignal): Promise<void> {
  const { client, local } = target
  const bySession = await Promise.all(
    sessions.map(async (session) =>
      (await Promise.all(session.samples.objects.map((sample) => follow(client, session, sample, signal)))).flat(),
    ),
  )
  print()
  for (const { state } of bySession.flat()) print(state)
  for (const { running } of sessions)
    if (running?.urls.inspector) print(`Inspector of ${running.loaded.name}: ${running.urls.inspector}`)
  if (local) {
    const onPath = findProgram('kubectl', pathFolders()) !== undefined
    const kubectl = onPath || !local.binaries.kubectl ? 'kubectl' : shellWord(local.binaries.kubectl)
    print('\nThe control plane is real. Pods are simulated: no container runs. In another terminal, try:\n')
    print(`export KUBECONFIG=${shellWord(local.kubeconfig)}`)
    for (const command of [...bySession.flatMap(([first]) => first?.commands ?? []), 'get all'])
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
