/**
 * Runs `update-idents` once for each edit of config.yaml, and one run at a time.
 *
 * A Job expires, so the record is in status. The Job is created suspended, then recorded, then released. A suspended
 * Job neither runs nor expires, so wherever the operator dies, an unrecorded Job has not run and a recorded one will.
 * Edits that arrive before their run has started share it.
 */
import { createHash } from 'node:crypto'
import type { BodyOf, Context, ObjectOf } from 'setpoint'
import { Job } from 'setpoint/kinds'
import { configText } from './config.ts'
import { type Finding, fine, underWay, warning } from './finding.ts'
import type { Instance } from './instance.ts'
import type { Monocle, Status } from './monocle.ts'
import { labelsOf } from './names.ts'
import { literal, monoclePod } from './pod.ts'
import { podTrouble } from './rollout.ts'
import { type Found, hasEnded } from './survey.ts'

export type IdentsRecord = NonNullable<Status['updateIdents']>
type Runner = Pick<Context<typeof Monocle, typeof Job>, 'get' | 'replace' | 'store' | 'setStatus'>
type JobCondition = NonNullable<NonNullable<ObjectOf<typeof Job>['status']>['conditions']>[number]

const RUN = 'monocle.change-metrics.io/run'

/** The record, with any new edit noted. */
export function noteConfig(record: IdentsRecord | undefined, { configMap, api }: Found, valid: boolean): IdentsRecord {
  const config = createHash('sha256')
    .update(configText(configMap) ?? '')
    .digest('hex')
    .slice(0, 32)
  if (!record) {
    // The Go operator noted the ConfigMap's version when it last ran the Job.
    const handled = api?.metadata.annotations?.apiConfigVersion
    return { config, runs: 0, due: Boolean(handled && configMap && handled !== configMap.metadata.resourceVersion) }
  }
  // A broken edit that is taken back leaves the index as it should be, unless a run may have read it.
  const isHarmless = !valid && (record.result ?? 'Succeeded') === 'Succeeded'
  return config === record.config || isHarmless ? record : { ...record, config, due: true }
}

function identsJob(instance: Instance, { runs, config }: IdentsRecord): BodyOf<typeof Job> {
  const { name, spec, images, elasticUrl } = instance
  const options = ['--elastic', literal(elasticUrl), '--config', '/etc/monocle/config.yaml']
  const template = monoclePod(instance, {
    tier: 'update-idents',
    placement: spec.crawler,
    container: {
      name: 'update-idents',
      image: images.api,
      command: ['monocle', 'janitor', 'update-idents', ...options],
    },
    requests: { cpu: '50m', memory: '128Mi' },
  })
  return {
    metadata: {
      labels: labelsOf(name, 'update-idents'),
      annotations: { [RUN]: String(runs), 'monocle.change-metrics.io/config': config },
    },
    spec: {
      suspend: true,
      backoffLimit: 0,
      ttlSecondsAfterFinished: 3600,
      template: { ...template, spec: { ...template.spec, restartPolicy: 'Never' } },
    },
  }
}

export function endOf({ status }: ObjectOf<typeof Job>): JobCondition | undefined {
  return status?.conditions?.find((each) => ['Complete', 'Failed'].includes(each.type) && each.status === 'True')
}

/** Releases the recorded run, or notes how it ended. */
async function follow({ names, found, idents }: Instance, { get, store }: Runner): Promise<IdentsRecord> {
  const job = await get(Job, names.job)
  if (job?.metadata.annotations?.[RUN] !== String(idents.runs)) return { ...idents, result: 'Unknown' }
  const end = endOf(job)
  if (!end && job.spec?.suspend) await store(Job).patch(names.job, { spec: { suspend: false } })
  if (end?.type !== 'Failed') return end ? { ...idents, result: 'Succeeded' } : idents
  const pods = found.pods['update-idents'].filter(
    ({ metadata }) => metadata.ownerReferences?.[0]?.uid === job.metadata.uid,
  )
  // The pod has the better reason, and its last change may still be on its way.
  if (!pods.every(hasEnded)) return idents
  return { ...idents, result: 'Failed', failure: podTrouble(pods, 'without messages')?.message ?? end.message }
}

function findingOf({ names, found }: Instance, { due, runs, result, failure }: IdentsRecord): Finding {
  const run = `Run ${runs} of Job "${names.job}"`
  const again = 'Edit config.yaml to run it again; a comment is enough.'
  if (result === 'Running') {
    const trouble = podTrouble(found.pods['update-idents'].filter((each) => !hasEnded(each)))
    return trouble
      ? warning('JobStuck', `${run} is stuck. ${trouble.message}`)
      : underWay('JobStarted', `${run} has started.`)
  }
  if (due)
    return underWay(
      'JobWaiting',
      'update-idents runs once config.yaml is valid and the API and Elasticsearch are ready.',
    )
  if (result === 'Failed') return warning('JobFailed', `${run} failed. ${failure ?? ''} ${again}`)
  if (result === 'Unknown')
    return warning('JobResultUnknown', `${run} was removed before its result was seen. ${again}`)
  return result
    ? fine('JobSucceeded', `${run} succeeded.`)
    : fine('ConfigUnchanged', 'config.yaml has not been edited.')
}

/** @param mayStart - Whether the index is up and migrated. */
export async function updateIdents(instance: Instance, mayStart: boolean, context: Runner): Promise<Finding> {
  const { names, found, findings, idents } = instance
  const { replace, setStatus, store } = context
  const record = idents.result === 'Running' ? await follow(instance, context) : idents
  await setStatus({ updateIdents: record })
  // The pod of a Job that was deleted may still be running.
  const isFree = record.result !== 'Running' && found.pods['update-idents'].every(hasEnded)
  if (!record.due || !isFree || !mayStart || !findings.ConfigValid.status) return findingOf(instance, record)
  const next: IdentsRecord = { config: record.config, due: false, runs: record.runs + 1, result: 'Running' }
  await replace(Job, names.job, identsJob(instance, next))
  await setStatus({ updateIdents: next })
  await store(Job).patch(names.job, { spec: { suspend: false } })
  return findingOf(instance, next)
}
