/**
 * Where snapshots are kept, and how Elasticsearch's pod gets at that place.
 *
 * A claim or a Secret that is missing is left out of the pod, so that a mistake in a backup's settings does not take
 * the index down.
 */
import { type ContextWith, digest, type ObjectOf } from 'setpoint'
import { type Container, PersistentVolumeClaim, type Pod, Secret, type Volume } from 'setpoint/kinds'
import type { z } from 'zod'
import { type Condition, ok, recheck, stalled, warning } from '../condition.ts'
import { namesOf } from '../names.ts'
import type { repository } from '../spec.ts'

export type Repository = z.infer<typeof repository>
/** One instance writes to a repository. Any that restores from it only reads. */
export type Role = 'backup' | 'restore'

export interface Attachment {
  readonly role: Role
  readonly repository: Repository
  readonly secret?: ObjectOf<typeof Secret>
  readonly claim?: ObjectOf<typeof PersistentVolumeClaim>
  /** A claim that is being deleted is still usable. To unmount it would complete the deletion. */
  readonly isUsable: boolean
  /** False if the claim or the Secret needs a person to act. */
  readonly condition: Condition
}

const KEYS = { access_key: 'AWS_ACCESS_KEY_ID', secret_key: 'AWS_SECRET_ACCESS_KEY' } as const
const KEYSTORE = 'elasticsearch.keystore'

export function placeOf({ claim, s3, path }: Repository): string {
  return `"${path}" of ${s3 ? `bucket "${s3.bucket}"` : `claim "${claim}"`}`
}

export function isSamePlace(a: Repository | undefined, b: Repository | undefined): boolean {
  return a !== undefined && b !== undefined && placeOf(a) === placeOf(b) && a.s3?.endpoint === b.s3?.endpoint
}

function mountPathOf(claim: string | undefined): string {
  return `/repositories/${claim}`
}

/** The body with which Elasticsearch registers it. */
export function registrationOf(role: Role, { claim, s3, path }: Repository): object {
  const readonly = role === 'restore'
  if (!s3) return { type: 'fs', settings: { location: `${mountPathOf(claim)}/${path}`, readonly } }
  const [protocol, endpoint] = s3.endpoint?.split('://') ?? []
  const { bucket, region, pathStyle } = s3
  return {
    type: 's3',
    settings: {
      client: role,
      bucket,
      base_path: path,
      protocol,
      endpoint,
      region,
      path_style_access: pathStyle,
      readonly,
    },
  }
}

export type RepositoryReader = Pick<
  ContextWith<{ parent: typeof Secret; reads: typeof Secret | typeof PersistentVolumeClaim }>,
  'get'
>

/** Reading the Secret also masks its values in whatever Elasticsearch says of them. */
export async function attach(
  role: Role,
  repository: Repository,
  instance: string,
  { get }: RepositoryReader,
): Promise<Attachment> {
  const { claim = '', s3 } = repository
  const unusable = (reason: string, message: string): Attachment => ({
    role,
    repository,
    isUsable: false,
    condition: recheck('10s', stalled(reason, message)),
  })
  const usable = {
    role,
    repository,
    isUsable: true,
    condition: ok('RepositoryAttached', `Using ${placeOf(repository)}.`),
  }
  if (s3) {
    const secret = await get(Secret, s3.secretName)
    if (Object.values(KEYS).every((key) => secret?.data?.[key])) return { ...usable, secret }
    const keys = Object.values(KEYS).join(' and ')
    return unusable(
      'CredentialsMissing',
      `Bucket "${s3.bucket}" needs a Secret "${s3.secretName}" with ${keys}. Make it.`,
    )
  }
  if (claim === namesOf(instance).claim)
    return unusable('ClaimHoldsIndex', `The claim "${claim}" holds the index itself. Name another for the snapshots.`)
  const found = await get(PersistentVolumeClaim, claim)
  if (!found)
    return unusable('ClaimMissing', `The claim "${claim}" for the snapshots does not exist. Make it, or name another.`)
  if (!found.metadata.deletionTimestamp) return { ...usable, claim: found }
  const message =
    `The claim "${claim}" for the snapshots has been deleted, and goes when Elasticsearch stops. To keep them, set ` +
    `persistentVolumeReclaimPolicy of volume "${found.spec?.volumeName}" to Retain first.`
  return { ...usable, claim: found, condition: recheck('10s', warning('ClaimDeleted', message)) }
}

/** Whether this pod was started with the claim or the credentials. */
export function isAttached({ spec }: ObjectOf<typeof Pod>, role: Role, { claim, s3 }: Repository): boolean {
  if (!s3)
    return spec?.volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName === claim) ?? false
  const variables = spec?.initContainers?.flatMap(({ env = [] }) => env) ?? []
  return variables.some(
    ({ name, valueFrom }) => name.startsWith(role) && valueFrom?.secretKeyRef?.name === s3.secretName,
  )
}

/** Fills a keystore, which is the only place where Elasticsearch takes S3 credentials from. */
function keystoreContainer(buckets: readonly Attachment[]): Omit<Container, 'image'> {
  const entries = buckets.flatMap(({ role, secret }) =>
    Object.entries(KEYS).map(([setting, key]) => ({
      setting: `s3.client.${role}.${setting}`,
      variable: { name: `${role}_${setting}`, valueFrom: { secretKeyRef: { name: secret?.metadata.name, key } } },
    })),
  )
  const script = [
    `[ -f config/${KEYSTORE} ] || bin/elasticsearch-keystore create`,
    // Elasticsearch refuses to start with a setting that no plugin knows.
    'if [ -d plugins/repository-s3 ] || [ -d modules/repository-s3 ]; then',
    ...entries.map(
      ({ setting, variable }) =>
        `  printf %s "$${variable.name}" | bin/elasticsearch-keystore add --stdin --force ${setting}`,
    ),
    'fi',
    `cp config/${KEYSTORE} /keystore/`,
  ]
  return {
    name: 'keystore',
    command: ['sh', '-ec', script.join('\n')],
    workingDir: '/usr/share/elasticsearch',
    env: entries.map(({ variable }) => variable),
    volumeMounts: [{ name: 'repository-keystore', mountPath: '/keystore' }],
  }
}

export interface PodParts {
  readonly settings: Readonly<Record<string, string>>
  readonly volumes: readonly Volume[]
  readonly volumeMounts: NonNullable<Container['volumeMounts']>
  readonly init?: Omit<Container, 'image'>
  readonly annotations?: Readonly<Record<string, string>>
}

/** What Elasticsearch's pod needs for these repositories. Give the backup's first: a claim in both is mounted once. */
export function podPartsOf(attachments: readonly (Attachment | undefined)[]): PodParts {
  const usable = attachments.flatMap((each) => (each?.isUsable ? [each] : []))
  const claims = usable.flatMap(({ role, repository: { claim } }, i) =>
    claim && usable.findIndex((other) => other.repository.claim === claim) === i ? [{ role, claim }] : [],
  )
  const volumes = claims.map(({ role, claim }) => ({
    name: `repository-${role}`,
    persistentVolumeClaim: { claimName: claim, readOnly: role === 'restore' || undefined },
  }))
  const volumeMounts = claims.map(({ role, claim }) => ({
    name: `repository-${role}`,
    mountPath: mountPathOf(claim),
    readOnly: role === 'restore' || undefined,
  }))
  const paths = volumeMounts.map(({ mountPath }) => mountPath).join()
  const settings: PodParts['settings'] = paths ? { 'path.repo': paths } : {}
  const buckets = usable.filter(({ secret }) => secret)
  if (buckets.length === 0) return { settings, volumes, volumeMounts }
  const name = 'repository-keystore'
  const digests = buckets.map(({ secret }) => secret && digest(secret))
  return {
    settings,
    volumes: [...volumes, { name, emptyDir: { medium: 'Memory' } }],
    volumeMounts: [
      ...volumeMounts,
      { name, mountPath: `/usr/share/elasticsearch/config/${KEYSTORE}`, subPath: KEYSTORE },
    ],
    init: keystoreContainer(buckets),
    annotations: { 'monocle.change-metrics.io/credentials': digests.join() },
  }
}
