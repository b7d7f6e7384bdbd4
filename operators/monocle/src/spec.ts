/**
 * What an administrator may ask for.
 *
 * The Go operator changed its spec without changing the version, so every field that it ever had is here, and an
 * empty string means unset. Nothing has a CRD default, since a default would also change the stored objects.
 */
import { listMap, withRule } from 'setpoint'
import {
  affinity,
  envVar,
  resourceRequirements,
  toleration,
  topologySpreadConstraint,
  volume,
  volumeMount,
} from 'setpoint/schemas'
import { z } from 'zod'
import { NO_ELASTICSEARCH_8, NO_TLS, ROOM_FOR_AN_INDEX } from './limits.ts'

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?'
const SUBDOMAIN = `${LABEL}(\\.${LABEL})*`

function text(pattern: string, maxLength: number, description: string): z.ZodOptional<z.ZodString> {
  return z
    .string()
    .max(maxLength)
    .regex(new RegExp(`^(${pattern})?$`))
    .optional()
    .describe(description)
}

const objectName = z
  .string()
  .max(253)
  .regex(new RegExp(`^${SUBDOMAIN}$`))
const labels = z.record(
  z.string(),
  z
    .string()
    .max(63)
    .regex(/^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$/),
)
export const IMAGE: string = '[A-Za-z0-9][-A-Za-z0-9_.:/@]*'
const URL = 'https?://[^ \\t\\r\\n/][^ \\t\\r\\n]*'

const podOptions = z.object({
  resources: resourceRequirements
    .pick({ requests: true, limits: true })
    .optional()
    .describe("The container's resources. They replace the default requests."),
  nodeSelector: labels.optional().describe('As in a pod.'),
  tolerations: z.array(toleration).optional().describe('As in a pod.'),
  affinity: affinity.optional().describe('As in a pod.'),
  topologySpreadConstraints: z.array(topologySpreadConstraint).optional().describe('As in a pod.'),
  priorityClassName: objectName.optional().describe('As in a pod.'),
  env: listMap(z.array(envVar), 'name')
    .optional()
    .describe("More variables. They win over the operator's and the Secret's."),
  volumes: listMap(z.array(volume), 'name').optional().describe('More volumes.'),
  volumeMounts: listMap(z.array(volumeMount), 'mountPath').optional().describe('Where the container mounts them.'),
  podAnnotations: z.record(z.string(), z.string()).optional().describe('Annotations of the pods.'),
})

const SEGMENT = '[A-Za-z0-9_][-A-Za-z0-9_.]*'

const path = z.string().regex(new RegExp(`^${SEGMENT}(/${SEGMENT})*$`))

/** A folder of snapshots, with its defaults filled in. */
export const repository = z.object({
  claim: objectName.optional().describe('A PersistentVolumeClaim of yours, in this namespace.'),
  s3: z
    .object({
      bucket: z.string().min(3).max(63).describe('It must exist.'),
      secretName: objectName.describe('A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.'),
      endpoint: z
        .string()
        .max(300)
        .regex(/^https?:\/\/[-A-Za-z0-9.]+(:[0-9]+)?$/)
        .optional()
        .describe("A scheme, a host and perhaps a port. Default: Amazon's."),
      region: z.string().min(1).max(63).optional().describe('The region that requests are signed for.'),
      pathStyle: z.boolean().optional().describe("Puts the bucket in the URL's path and not in its host name."),
    })
    .optional()
    .describe("A bucket. Elasticsearch's image needs the plugin repository-s3."),
  path: path.max(300).describe('The folder in the claim or the bucket.'),
})

const backup = withRule(
  repository.extend({
    path: path
      .max(253)
      .optional()
      .describe('Under it the instance gets a folder of its own. Default: <namespace>/<name>.'),
    schedule: z.string().min(1).max(200).optional().describe('As in a CronJob. Default @daily.'),
    timeZone: z.string().min(1).max(64).optional().describe('Of the schedule, such as Europe/Paris. Default UTC.'),
    keep: z.int().min(1).max(1000).optional().describe('How many good scheduled backups stay. Default 7.'),
  }),
  { rule: 'has(self.claim) != has(self.s3)', message: 'give either claim or s3' },
)

const restoreFrom = withRule(
  repository.extend({
    path: path
      .max(300)
      .optional()
      .describe('With claim or s3: status.backup.repository.path of the instance that was backed up.'),
    backup: objectName.optional().describe('A MonocleBackup in this namespace. It stands for all the other fields.'),
    snapshot: objectName.optional().describe("The name that its MonocleBackup had. Default: the folder's newest."),
  }),
  {
    rule:
      'has(self.backup) ? !has(self.claim) && !has(self.s3) && !has(self.path) && !has(self.snapshot) ' +
      ': has(self.claim) != has(self.s3)',
    message: 'give either backup alone, or claim or s3 with path and perhaps snapshot',
  },
)

const fields = z.object({
  image: text(IMAGE, 512, "Monocle's image. Unset, a new instance gets the default and an existing one keeps its own."),
  allowDowngrade: z.boolean().optional().describe('Rolls out an image that is older than the data.'),
  suspend: z.boolean().optional().describe('Stops every pod, and keeps the data.'),
  backup: backup.optional().describe('Where and when to back up the indexes and the config.'),
  restoreFrom: restoreFrom.optional().describe('The backup that fills a new instance before its API first starts.'),
  secretName: objectName
    .optional()
    .describe("A Secret that something else manages, with Monocle's environment. Default: one made as <name>-api."),
  imagePullSecrets: z
    .array(z.object({ name: objectName }))
    .optional()
    .describe('Secrets for private registries.'),
  publicURL: text(URL, 2048, 'Where the web page is served. Default: from the host, or else http://localhost:8090.'),
  monoclePublicURL: text(URL, 2048, 'Another name for publicURL.'),
  FQDN: text(SUBDOMAIN, 253, 'An earlier name for ingress.host.'),
  storageClassName: text(SUBDOMAIN, 253, "The class of Elasticsearch's claim. Default: the cluster's."),
  storageSize: withRule(
    text(
      '(0*[1-9][0-9]*(\\.[0-9]+)?|0?\\.0*[1-9][0-9]*)([KMGTPE]i|[kMGTPE]|e[0-9]{1,2})?',
      32,
      "The size of Elasticsearch's claim, which can only grow. Default 1Gi.",
    ),
    ROOM_FOR_AN_INDEX,
  ),
  route: z
    .object({
      host: text(SUBDOMAIN, 253, 'Default: the one that OpenShift assigns.'),
      labels: labels.optional().describe('Labels of the Route.'),
    })
    .optional()
    .describe('Makes an OpenShift Route.'),
  ingress: z
    .object({
      host: objectName.describe('The host name to serve.'),
      className: objectName.optional().describe("The IngressClass. Default: the cluster's."),
      tlsSecretName: objectName.optional().describe("The Secret with the host's certificate."),
      annotations: z.record(z.string(), z.string()).optional().describe('Annotations of the Ingress.'),
    })
    .optional()
    .describe('Makes an Ingress.'),
  openShift: z
    .boolean()
    .optional()
    .describe('Leaves user ids to the cluster. Default: whether it served Routes when the instance was first seen.'),
  api: podOptions
    .extend({ replicas: z.int().min(1).max(100).optional().describe('Default 1.') })
    .optional()
    .describe('The API, which also serves the web page.'),
  crawler: podOptions.optional().describe('The crawler and the update-idents Job.'),
  elasticsearch: podOptions
    .extend({
      image: withRule(
        text(IMAGE, 512, 'Unset, a new instance gets the default and an existing one keeps its own.'),
        NO_ELASTICSEARCH_8,
      ),
      heap: text('[1-9][0-9]{0,5}[mg]', 7, 'The Java heap, such as 2g. Default 512m.'),
      url: withRule(
        text(
          'https?://[^ \\t\\r\\n/@]+(/[^ \\t\\r\\n]*)?',
          2048,
          'An Elasticsearch to use instead of running one. It must be http, and may not hold a password.',
        ),
        NO_TLS,
      ),
    })
    .optional()
    .describe('The index.'),
})

export const spec = withRule(fields, {
  rule:
    '!has(self.publicURL) || !has(self.monoclePublicURL) || ' +
    "self.publicURL == '' || self.monoclePublicURL == '' || self.publicURL == self.monoclePublicURL",
  message: 'publicURL and monoclePublicURL are one setting and differ; remove one',
  fieldPath: '.publicURL',
})
