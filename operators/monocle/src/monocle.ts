import { defineKind, type ObjectOf, type StatusOf } from 'setpoint'
import { z } from 'zod'
import { BACKUP_RULES, HEAP_RULES } from './limits.ts'
import { repository, spec } from './spec.ts'

const progress = z.enum(['Ready', 'In Progress ...'])

const status = z.object({
  'monocle-elastic': progress,
  'monocle-api': progress,
  'monocle-crawler': progress,
  url: z.string().describe('Where the web page is served.'),
  version: z.string().describe('The tag of the last image that the API was completely rolled out with.'),
  images: z
    .object({ api: z.string(), crawler: z.string(), elasticsearch: z.string() })
    .describe('The images in force. They stay when the spec names none.'),
  dataVersions: z
    .object({ api: z.string().optional(), elasticsearch: z.string().optional() })
    .describe('The newest versions that have started on the data. Anything older is a downgrade.'),
  storageSize: z.string().max(64).describe('What the bound claim requests.'),
  storageClassName: z.string().max(253).describe("The bound claim's class."),
  claim: z
    .object({
      uid: z.string().describe('Of the bound claim.'),
      volume: z.string().describe('The volume that holds the index.'),
      replacements: z.int().describe("How often another claim has taken the claim's place."),
    })
    .describe('The record by which a replaced claim is noticed.'),
  api: z
    .object({ replicas: z.int(), selector: z.string() })
    .describe("The API's pods, for kubectl scale and autoscalers."),
  openShift: z.boolean().describe('Whether the cluster served Routes when the instance was first seen.'),
  updateIdents: z
    .object({
      config: z.string().describe('A hash of the config.yaml last seen.'),
      due: z.boolean().describe('Whether an edit still awaits its run.'),
      runs: z.int().describe('How many runs have started.'),
      result: z.enum(['Running', 'Succeeded', 'Failed', 'Unknown']).optional().describe('Of the last run.'),
      failure: z.string().optional().describe('Why the last run failed.'),
    })
    .describe('The record of the update-idents Job, which outlasts the Job.'),
  backup: z
    .object({
      lastSuccess: z.string().optional().describe('The newest good MonocleBackup of the present data.'),
      lastSuccessTime: z.iso.datetime().optional().describe('When its snapshot began.'),
      lastScheduleTime: z.iso.datetime().optional().describe('The last scheduled time for which a backup was made.'),
      dueTime: z.iso.datetime().describe('When the next success is due, or was.'),
      repository: repository
        .optional()
        .describe('Where the backups go. Keep its path: a restore in another cluster needs it.'),
      repositoryUid: z.string().optional().describe('The UID of its claim.'),
      uid: z.string().optional().describe('Of this instance. A copy of it has another, and takes a folder of its own.'),
      moveTime: z.iso.datetime().optional().describe("When it took another's place, until its first backup is made."),
    })
    .describe('How the backups stand.'),
  restore: z
    .object({
      phase: z.enum(['Restoring', 'Completed', 'Failed', 'Skipped']),
      repository: repository.optional().describe('Where the snapshot is.'),
      snapshot: z.string().optional().describe('Its name.'),
      indices: z.array(z.string()).optional().describe('The indexes in it.'),
      server: z.string().optional().describe('The cluster UUID of the Elasticsearch that was found empty.'),
      generation: z.int().optional().describe('Of the spec that asked for it. A later one repeats a failed restore.'),
    })
    .describe('The record of the restore, which is written before it begins.'),
})

type Rule = Readonly<Record<'rule' | 'message' | 'fieldPath', string>>

/** Compares an edit with the bound claim and not with the old spec, so that a request that failed can be reverted. */
function claimRule(field: string, fits: string, message: string): Rule {
  const [wanted, old] = [`self.spec.${field}`, `oldSelf.spec.${field}`]
  const unset = `!has(self.spec) || !has(${wanted}) || ${wanted} == ''`
  const unedited = `has(oldSelf.spec) && has(${old}) && ${old} == ${wanted}`
  const unbound = `!has(self.status) || !has(self.status.${field})`
  return { rule: `${unset} || (${unedited}) || ${unbound} || ${fits}`, message, fieldPath: `.spec.${field}` }
}

export const Monocle = defineKind({
  group: 'monocle.monocle.change-metrics.io',
  version: 'v1alpha1',
  kind: 'Monocle',
  description: 'An instance of Monocle, which indexes code reviews: an API, a crawler and Elasticsearch.',
  // A longer name overflows a label of the StatefulSet's pod, and a dot or a leading digit is no name for a Service.
  name: { maxLength: 43, pattern: /^[a-z][-a-z0-9]*$/ },
  spec: spec.optional(),
  status,
  scale: {
    specReplicas: '.spec.api.replicas',
    statusReplicas: '.status.api.replicas',
    selector: '.status.api.selector',
  },
  rules: [
    ...HEAP_RULES,
    ...BACKUP_RULES,
    claimRule(
      'storageSize',
      '!quantity(self.spec.storageSize).isLessThan(quantity(self.status.storageSize))',
      'a claim cannot shrink; ask for status.storageSize or more',
    ),
    claimRule(
      'storageClassName',
      'self.spec.storageClassName == self.status.storageClassName',
      'a claim cannot change its class; keep status.storageClassName',
    ),
  ],
  columns: [
    { name: 'Status', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    { name: 'Version', jsonPath: '.status.version' },
    { name: 'URL', jsonPath: '.status.url' },
    { name: 'Idents', jsonPath: '.status.updateIdents.result', description: 'How the last update-idents Job ended.' },
    { name: 'Backup', jsonPath: '.status.backup.lastSuccessTime', description: 'The age of the last good backup.' },
    { name: 'Elastic', jsonPath: '.status.monocle-elastic', priority: 1 },
    { name: 'API', jsonPath: '.status.monocle-api', priority: 1 },
    { name: 'Crawler', jsonPath: '.status.monocle-crawler', priority: 1 },
    { name: 'Storage', jsonPath: '.status.storageSize', priority: 1 },
  ],
})

export type MonocleObject = ObjectOf<typeof Monocle>
export type Spec = NonNullable<MonocleObject['spec']>
export type Status = StatusOf<typeof Monocle>
