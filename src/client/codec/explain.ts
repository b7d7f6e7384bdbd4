/** Errors that say what failed, on what, and what to do. */
import { STATUS_CODES } from 'node:http'
import { fieldOf, isJsonObject } from '../../resource/json.ts'
import { ApiError, ConnectionError, type RequestTarget, type Status } from '../errors.ts'

type CodedStatus = Status & { code: number }

const LONGEST_MESSAGE = 4096

/** Such as `Cannot get secrets "db" in namespace "shop"`. */
export function cannot({ verb, resource, name, namespace }: RequestTarget): string {
  const object = name === undefined ? '' : ` ${JSON.stringify(name)}`
  return `Cannot ${verb} ${resource}${object}${namespace ? ` in namespace ${JSON.stringify(namespace)}` : ''}`
}

export function failed(target: RequestTarget, problem: string, cause?: unknown): ConnectionError {
  return new ConnectionError(`${cannot(target)}: ${problem}.`, cause === undefined ? {} : { cause })
}

export function tooLarge(target: RequestTarget, limit: number): ConnectionError {
  return failed(target, `the reply is larger than ${limit} bytes. Raise maxResponseBytes if that is expected`)
}

export function malformed(target: RequestTarget): ConnectionError {
  return failed(
    target,
    'the reply is cut short or is not the JSON of a Kubernetes API server. Check the URL and any proxy',
  )
}

/** Parses a reply. The parser's own error is dropped, because it quotes the text. */
export function parseReply<T>(text: string, target: RequestTarget): T {
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch {
    throw malformed(target)
  }
  if (!isJsonObject(value)) throw malformed(target)
  return value as T
}

/** The Status in a refusal, or one made up for the plain text that a proxy or an unknown path gives. */
export function statusOf(code: number, body: string): CodedStatus {
  try {
    const status: unknown = JSON.parse(body)
    if (fieldOf(status, 'kind') === 'Status') return { ...(status as Status), code }
  } catch {
    // Plain text.
  }
  const phrase = STATUS_CODES[code] ?? 'Unknown'
  return { code, reason: phrase.replaceAll(' ', ''), message: `${code} ${phrase}${body.trim() && ': '}${body.trim()}` }
}

export function refusal(target: RequestTarget, raw: CodedStatus, redact: (text: string) => string): ApiError {
  const status = JSON.parse(JSON.stringify(raw), (key, value: unknown) => {
    if (key !== 'message' && key !== 'field') return value
    // Cut after redacting, or a part of a value could be left.
    const text = redact(typeof value === 'string' ? value : '')
    return text.length > LONGEST_MESSAGE ? `${text.slice(0, LONGEST_MESSAGE)}...` : text
  }) as CodedStatus
  const message = (status.message || `the server answered ${status.code}`).replace(/\.$/, '')
  return new ApiError(`${cannot(target)}: ${message}.${remedy(status, target)}`, target, status)
}

function remedy({ code, reason, message = '', details }: CodedStatus, { verb }: RequestTarget): string {
  if (code === 401) return ' The server did not accept the credentials: log in again, or check the kubeconfig.'
  if (code === 403 && /User "system:serviceaccount:.* cannot /.test(message))
    return ' Declare what the operator uses, run `setpoint generate` and apply install/operator.yml.'
  if (code === 403 && /User ".* cannot /.test(message)) return ' Ask for a role that allows it, or use another context.'
  if (code === 404 && !details?.name)
    return ' Check that the server has this kind and version, and install its CRD if not.'
  if (code === 409 && reason === 'Conflict' && verb === 'apply' && message.startsWith('Apply failed'))
    return ' Leave those fields out, or pass `force: true` to take them over.'
  if (code === 410) return ' List again, and go on from the new resourceVersion.'
  if (code === 413) return ' Make the object smaller.'
  if (code === 415 && verb === 'patch') return ' Custom kinds take only merge and JSON patches.'
  return ''
}
