import { defineKind, immutable, type ObjectOf } from 'setpoint'
import { z } from 'zod'
import { repository } from '../spec.ts'

/** Marks the backups that `spec.backup.keep` counts and prunes. */
export const SCHEDULED: string = 'monocle.change-metrics.io/scheduled'

export const MonocleBackup = defineKind({
  group: 'monocle.monocle.change-metrics.io',
  version: 'v1alpha1',
  kind: 'MonocleBackup',
  description: "One backup of an instance's indexes and config. It outlives the instance, and names its snapshot.",
  name: { maxLength: 200 },
  spec: z.object({
    instance: immutable(
      z
        .string()
        .max(43)
        .regex(/^[a-z][-a-z0-9]*$/),
    ).describe('The Monocle to back up, in this namespace. Its spec.backup says where to.'),
    discard: z
      .boolean()
      .optional()
      .describe('Deletes the snapshot, and then this object. Deleting only the object keeps the snapshot.'),
  }),
  status: z.object({
    phase: z.enum(['Pending', 'Running', 'Succeeded', 'Failed', 'Discarding']),
    repository: repository.describe('Where the snapshot is.'),
    time: z.iso.datetime().describe('When the snapshot began. What was indexed later is not in it.'),
    version: z.string().describe('The newest Monocle that had run on the data.'),
    volume: z.string().describe('The volume that held the indexes.'),
    server: z
      .string()
      .describe("Elasticsearch's cluster UUID, which tells an emptied volume from what it held before."),
    repositoryUid: z.string().describe('The UID of the claim that holds the snapshot.'),
    hasInvalidConfig: z.boolean().describe('Whether the saved config.yaml is one that Monocle cannot load.'),
    indices: z.array(z.string()).describe('The indexes in the snapshot.'),
  }),
  selectableFields: ['.spec.instance'],
  columns: [
    { name: 'Instance', jsonPath: '.spec.instance' },
    { name: 'Phase', jsonPath: '.status.phase' },
    { name: 'Reason', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    { name: 'Version', jsonPath: '.status.version', priority: 1 },
  ],
})

export type BackupObject = ObjectOf<typeof MonocleBackup>

export function isScheduled({ metadata }: BackupObject): boolean {
  return metadata.labels?.[SCHEDULED] === 'true'
}

export function isFinished({ status }: BackupObject): boolean {
  return !['Pending', 'Running'].includes(status?.phase ?? 'Pending')
}

/** Whether it can be restored, and is meant to stay so. */
export function isKept({ metadata, spec, status }: BackupObject): boolean {
  return status?.phase === 'Succeeded' && !spec.discard && !metadata.deletionTimestamp
}
