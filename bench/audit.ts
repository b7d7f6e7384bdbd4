/** Counts requests in the API server's own audit log, so that no contender is trusted to count its own. */
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { LocalCluster } from '../src/cluster/start.ts'

const POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived', 'ResponseStarted'],
  rules: [
    { level: 'None', resources: [{ group: 'coordination.k8s.io' }] },
    { level: 'Metadata', users: ['admin'] },
  ],
}

export async function auditFlags(scratch: string): Promise<string[]> {
  const policy = join(scratch, 'audit-policy.json')
  await writeFile(policy, JSON.stringify(POLICY))
  return [`--audit-policy-file=${policy}`, '--audit-log-path=audit.log', '--audit-log-maxsize=10000']
}

/** Every request that has ended, whatever came of it, but for those to a Lease. */
export async function countRequests(
  { folder }: LocalCluster,
  isCounted: (userAgent: string) => boolean,
): Promise<Record<'all' | 'writes', number>> {
  const lines = (await readFile(join(folder, 'audit.log'), 'utf8')).split('\n').slice(0, -1)
  const counted = lines
    .map((line) => JSON.parse(line) as { verb: string; userAgent?: string })
    .filter(({ userAgent = '' }) => isCounted(userAgent))
  return { all: counted.length, writes: counted.filter(({ verb }) => !['get', 'list', 'watch'].includes(verb)).length }
}
