/** Runs a validator or a mutator. Bookkeeping apart, only a handler that finishes in time and without objection allows a request. */
import { createPatch, type Operation, type Pointer } from 'rfc6902'
import { abortable } from '../../client/http/waiting.ts'
import { messageOf } from '../../resource/errors.ts'
import { cloneJson, deepFreeze, equalJson, fieldOf, isJsonObject, type JsonObject } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import { formatKey } from '../../resource/object.ts'
import { usedBy } from '../../services/uses.ts'
import { handlerLogger, maskerOf } from '../../telemetry/masked-logger.ts'
import type { Admission } from './admission.ts'
import { bookkeepingCheck } from './bookkeeping.ts'
import { admissionContext, readRequest, type AdmissionRequest } from './context.ts'
import { isFilteredOut } from './filter.ts'
import { scaleAsEdit } from './scale-edit.ts'
import { countResult, type WebhookMetrics } from '../server/metrics.ts'
import { admissionPath } from '../names.ts'
import type { Endpoint, Review } from '../server/review.ts'
import type { WebhookHost } from '../webhook.ts'

/** Room for the new and the old object, each of which the API server limits to 3 MiB. */
const MAX_BYTES = 8 * 2 ** 20

interface AdmissionResponse {
  readonly allowed: boolean
  readonly status?: { readonly code: number; readonly reason: string; readonly message: string }
  readonly patchType?: 'JSONPatch'
  readonly patch?: string
}

interface TypeFault {
  readonly missing: boolean
  readonly text: string
}

export function admissionEndpoint(admission: Admission, host: WebhookHost, metrics: WebhookMetrics): Endpoint {
  const path = admissionPath(admission)
  const { type, name, kind, scaled } = admission
  const used = usedBy(admission)
  const isBookkeeping = bookkeepingCheck(host)

  async function answer(review: Review): Promise<object> {
    const request = readRequest(review.request, admission)
    const { operation } = request
    const warnings: string[] = []
    // Only what is stored is public. A request may be denied precisely because it holds a Secret's value.
    const secrets = maskerOf(host.log).about(request.old ?? { metadata: request.object.metadata })
    secrets.see(request.object)
    const mask = (text: string): string => secrets.mask(text)
    const own = host.log.child({ webhook: path, operation, namespace: request.namespace, name: request.name })
    let log = handlerLogger(own, secrets)
    const attributes = {
      'setpoint.webhook': path,
      'setpoint.operation': operation,
      'setpoint.object': formatKey(request),
    }
    try {
      const response = await host.tracing.span(`${path.split('/')[1]} ${kind.kind}`, attributes, (traceId) => {
        if (traceId) log = handlerLogger(log, secrets, { trace_id: traceId })
        return inTime(admission, review, async (signal): Promise<AdmissionResponse> => {
          if (host.filter && (await isFilteredOut(admission, host, request, review, signal))) return { allowed: true }
          const { client, services } = host
          const edit = scaled ? await scaleAsEdit(request, scaled, admission, host, signal) : request
          if (!edit || (await isBookkeeping(edit, review, signal))) return { allowed: true }
          await services.tried(used)
          const unavailable = services.whyUnavailable(used)
          if (unavailable) throw new Error(unavailable)
          const context = admissionContext(edit, { admission, client, services, log, signal, warnings, secrets })
          return decide(admission, edit, review, async (given) => admission.handle(given, context))
        }).catch((error: unknown) => {
          log.error({ err: error }, `The ${type} failed`)
          throw new Error(mask(messageOf(error)))
        })
      })
      countResult(metrics, path, response.allowed ? 'allowed' : 'denied')
      if (response.status) log.info({ user: request.user.username }, `Denied: ${response.status.message}`)
      else log.debug('Allowed')
      const status = response.status && { ...response.status, message: mask(response.status.message) }
      return { ...response, status, warnings: warnings.map(mask) }
    } catch (error) {
      countResult(metrics, path, 'error')
      const message = `The ${type} "${name}" failed: ${messageOf(error)}`
      return { ...refusal(500, 'InternalError', message), warnings: warnings.map(mask) }
    }
  }

  return { path, apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', maxBytes: MAX_BYTES, answer }
}

/** Gives up early enough for the denial to arrive: a late one would count as an outage, which `Ignore` lets through. */
async function inTime<T>(admission: Admission, review: Review, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const total = Math.min(admission.timeoutSeconds, review.timeoutSeconds ?? Infinity) * 1000
  const allowed = total - Math.min(1000, total / 2)
  const controller = new AbortController()
  const hangUp = (): void => controller.abort(review.signal.reason)
  const timer = setTimeout(() => controller.abort(new Error(`it did not finish within ${allowed / 1000}s`)), allowed)
  review.signal.addEventListener('abort', hangUp)
  try {
    return await abortable(work(controller.signal), [controller.signal])
  } finally {
    clearTimeout(timer)
  }
}

async function decide(
  { type, kind }: Admission,
  { object, old }: AdmissionRequest,
  review: Review,
  handle: (object: JsonObject) => Promise<unknown>,
): Promise<AdmissionResponse> {
  if (type === 'validator') {
    const result = await handle(deepFreeze(object))
    if (result === undefined) return { allowed: true }
    return denialIn(result) ?? misuse('return nothing to allow, or deny(message)')
  }

  // Mutators run before the server checks the schema. Wrong types are refused here, and a handler may fill in what is missing.
  const faults = old && equalJson(object.spec, old.spec) ? [] : typeFaults(kind, object)
  const invalid = refusal(422, 'Invalid', faults.map(({ text }) => text).join('; '))
  if (faults.some(({ missing }) => !missing)) return invalid
  const draft = cloneJson(object)
  const result = await handle(draft).then(
    (returned) => returned ?? draft,
    (error: unknown) => (faults.length > 0 ? invalid : Promise.reject(error)),
  )
  if (result === invalid) return invalid
  const denial = denialIn(result)
  if (denial) return denial
  if (fieldOf(result, 'kind') !== object.kind) misuse('return the whole object, nothing, or deny(message)')
  const patch = jsonPatch(object, cloneJson(result))
  if (patch.length === 0) return { allowed: true }
  return { allowed: true, patchType: 'JSONPatch', patch: Buffer.from(review.stringify(patch)).toString('base64') }
}

function typeFaults(kind: Kind, object: JsonObject): TypeFault[] {
  const issues = kind.definition?.spec.safeParse(object.spec, { reportInput: true }).error?.issues ?? []
  return issues.slice(0, 20).flatMap((issue): TypeFault[] => {
    const field = ['spec', ...issue.path.map(String)].join('.')
    if (issue.input === undefined) return [{ missing: true, text: `${field}: Required value` }]
    return issue.code === 'invalid_type'
      ? [{ missing: false, text: `${field}: must be of type ${issue.expected}` }]
      : []
  })
}

function denialIn(result: unknown): AdmissionResponse | undefined {
  if (!isJsonObject(result) || !('denied' in result) || 'kind' in result) return undefined
  return refusal(403, 'Forbidden', messageOf(result.denied))
}

function refusal(code: number, reason: string, message: string): AdmissionResponse {
  return { allowed: false, status: { code, reason, message } }
}

function misuse(rule: string): never {
  throw new TypeError(`it must ${rule}`)
}

/** The library's search for the shortest edit of a list is quadratic. Beyond this many pairs the list is replaced. */
const MOST_PAIRS = 10_000

/** The RFC 6902 patch that turns one JSON value into another. */
export function jsonPatch(from: unknown, to: unknown): Operation[] {
  return createPatch(from, to, (a: unknown, b: unknown, pointer: Pointer): Operation[] | undefined => {
    if (equalJson(a, b)) return []
    const isLong = Array.isArray(a) && Array.isArray(b) && (a.length + 10) * (b.length + 10) > MOST_PAIRS
    return isLong ? [{ op: 'replace', path: pointer.toString(), value: b }] : undefined
  })
}
