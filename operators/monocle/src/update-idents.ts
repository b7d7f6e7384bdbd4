/**
 * Runs `update-idents` once for each edit of config.yaml, and one run at a time.
 *
 * A Job expires, so the record is in status. The Job is created suspended, then recorded, then resumed. A suspended
 * Job neither runs nor expires, so wherever the operator dies, an unrecorded Job has not run and a recorded one will.
 * Edits that arrive before their run has started share it.
 */
import { createHash } from 'node:crypto'
import type { BodyOf, ContextWith, ObjectOf } from 'setpoint'
import { Job } from 'setpoint/kinds'
import { type Condition, ok, progressing, warning } from './condition.ts'
import type { CheckedConfig } from './config.ts'
import type { Monocle, Spec, Status } from './monocle.ts'
import { elasticUrlOf, labelsOf } from './names.ts'
import { hasEnded, type Observed, type Pods } from './observe.ts'
import { literal, monoclePod, type PodSettings } from './pod.ts'
import { podProblem } from './rollout.ts'

export type IdentsRecord = NonNullable<Status['updateIdents']>
type Runner = Pick<ContextWith<{ parent: typeof Monocle; owns: typeof Job }>, 'get' | 'replace' | 'store' | 'setStatus'>
type JobCondition = NonNullable<NonNullable<ObjectOf<typeof Job>['status']>['conditions']>[number]

const RUN = 'monocle.change-metrics.io/run'

/** The record, with any new edit noted. */
export function noteConfig(
  record: IdentsRecord | undefined,
  { configMap, api }: Observed,
  { text = '', content }: CheckedConfig,
): IdentsRecord {
  const config = createHash('sha256').update(text).digest('hex').slice(0, 32)
  if (!record) {
    // The Go operator noted the ConfigMap's version when it last ran the Job.
    const handled = api?.metadata.annotations?.apiConfigVersion
    return { config, runs: 0, due: Boolean(handled && configMap && handled !== configMap.metadata.resourceVersion) }
  }
  // A broken edit that is taken back leaves the index as it should be, unless a run may have read it.
  const isHarmless = !content && (record.result ?? 'Succeeded') === 'Succeeded'
  return config === record.config || isHarmless ? record : { ...record, config, due: true }
}

export function identsJob(name: string, spec: Spec, settings: PodSettings): (run: IdentsRecord) => BodyOf<typeof Job> {
  const options = ['--elastic', literal(elasticUrlOf(name, spec)), '--config', '/etc/monocle/config.yaml']
  const template = monoclePod(name, spec, {
    ...settings,
    tier: 'update-idents',
    options: spec.crawler,
    container: {
      name: 'update-idents',
      command: ['monocle', 'janitor', 'update-idents', ...options],
    },
    requests: { cpu: '50m', memory: '128Mi' },
  })
  return ({ runs, config }) => ({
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
  })
}

export function endOf({ status }: ObjectOf<typeof Job>): JobCondition | undefined {
  return status?.conditions?.find((each) => ['Complete', 'Failed'].includes(each.type) && each.status === 'True')
}

/** Resumes the recorded Job if it is still suspended, or notes how it ended. */
async function follow(
  jobName: string,
  idents: IdentsRecord,
  pods: Pods,
  { get, store }: Runner,
): Promise<IdentsRecord> {
  const job = await get(Job, jobName)
  if (job?.metadata.annotations?.[RUN] !== String(idents.runs)) return { ...idents, result: 'Unknown' }
  const end = endOf(job)
  if (!end && job.spec?.suspend) await store(Job).patch(jobName, { spec: { suspend: false } })
  if (end?.type !== 'Failed') return end ? { ...idents, result: 'Succeeded' } : idents
  const own = pods.filter(({ metadata }) => metadata.ownerReferences?.[0]?.uid === job.metadata.uid)
  // The pod has the better reason, and its last change may still be on its way.
  if (!own.every(hasEnded)) return idents
  return { ...idents, result: 'Failed', failure: podProblem(own, 'without messages')?.message ?? end.message }
}

function conditionOf(jobName: string, pods: Pods, { due, runs, result, failure }: IdentsRecord): Condition {
  const run = `Run ${runs} of Job "${jobName}"`
  const again = 'Edit config.yaml to run it again; a comment is enough.'
  if (result === 'Running') {
    const problem = podProblem(pods.filter((each) => !hasEnded(each)))
    return problem
      ? warning('JobStuck', `${run} is stuck. ${problem.message}`)
      : progressing('JobStarted', `${run} has started.`)
  }
  if (due)
    return progressing(
      'JobWaiting',
      'update-idents runs once config.yaml is valid and the API and Elasticsearch are ready.',
    )
  if (result === 'Failed') return warning('JobFailed', `${run} failed. ${failure ?? ''} ${again}`)
  if (result === 'Unknown')
    return warning('JobResultUnknown', `${run} was removed before its result was seen. ${again}`)
  return result ? ok('JobSucceeded', `${run} succeeded.`) : ok('ConfigUnchanged', 'config.yaml has not been edited.')
}

export interface IdentsInput {
  readonly idents: IdentsRecord
  readonly pods: Pods
  /** Whether config.yaml and the Secret are valid, and the index is up and migrated. */
  readonly mayStart: boolean
  readonly jobFor: (run: IdentsRecord) => BodyOf<typeof Job>
}

export async function updateIdents(
  jobName: string,
  { idents, pods, mayStart, jobFor }: IdentsInput,
  context: Runner,
): Promise<Condition> {
  const { replace, setStatus, store } = context
  const record = idents.result === 'Running' ? await follow(jobName, idents, pods, context) : idents
  await setStatus({ updateIdents: record })
  // The pod of a Job that was deleted may still be running.
  const isFree = record.result !== 'Running' && pods.every(hasEnded)
  if (!record.due || !isFree || !mayStart) return conditionOf(jobName, pods, record)
  const next: IdentsRecord = { config: record.config, due: false, runs: record.runs + 1, result: 'Running' }
  await replace(Job, jobName, jobFor(next))
  await setStatus({ updateIdents: next })
  await store(Job).patch(jobName, { spec: { suspend: false } })
  return conditionOf(jobName, pods, next)
}
