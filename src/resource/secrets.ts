import { createHmac, randomBytes } from 'node:crypto'
import { fieldOf, isJsonObject } from './json.ts'
import type { AnyObject } from './object.ts'

/** Shorter values, such as `true` or a port, would garble every message and hide nothing. */
const SHORTEST_MASKED = 5

let maskKey: Buffer | undefined

export function isSecret(object: { readonly apiVersion?: string; readonly kind?: string }): boolean {
  return object.kind === 'Secret' && object.apiVersion === 'v1'
}

function valuesOf(object: object, field: string): [string, string][] {
  const values = fieldOf(object, field)
  return isJsonObject(values)
    ? Object.entries(values).flatMap(([key, value]): [string, string][] =>
        value == null ? [] : [[key, String(value as string)]],
      )
    : []
}

/** Keyed per process, so a diff shows that a value changed and nobody can guess at the value. */
function mask(value: string): string {
  maskKey ??= randomBytes(32)
  return `(masked ${createHmac('sha256', maskKey).update(value).digest('hex').slice(0, 6)})`
}

/** An object that is safe to show. Annotations go too, since kubectl keeps a Secret's values in one. */
export function maskSecret<T extends AnyObject>(object: T): T {
  if (!isSecret(object)) return object
  const masked = (owner: object, field: string): object => {
    const entries = valuesOf(owner, field).map(([key, value]) => [key, mask(value)])
    return entries.length > 0 ? { [field]: Object.fromEntries(entries) } : {}
  }
  const metadata = { ...object.metadata, ...masked(object.metadata, 'annotations') }
  return { ...object, metadata, ...masked(object, 'data'), ...masked(object, 'stringData') }
}

/** Removes the values of these Secrets from text: plain, base64, or escaped for JSON or a URL. */
export function redact(text: string, secrets: Iterable<object>): string {
  const plain = [...secrets].flatMap((secret) => [
    ...valuesOf(secret, 'data').map(([, value]) => Buffer.from(value, 'base64')),
    ...valuesOf(secret, 'stringData').map(([, value]) => Buffer.from(value)),
  ])
  const forms = plain.flatMap((bytes) => {
    const value = bytes.toString().trim()
    if (value.length < SHORTEST_MASKED) return []
    return [bytes.toString('base64'), value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value)]
  })
  return forms.sort((a, b) => b.length - a.length).reduce((rest, form) => rest.replaceAll(form, '(masked)'), text)
}

/** Folds `stringData` into `data`, as the server does. Applied as it is, its fields could never be compared or removed. */
export function foldStringData(secret: object): object {
  const { stringData: _, ...rest } = secret as { stringData?: unknown }
  const encoded = valuesOf(secret, 'stringData').map(([key, value]) => [key, Buffer.from(value).toString('base64')])
  return encoded.length > 0 ? { ...rest, data: Object.fromEntries([...valuesOf(secret, 'data'), ...encoded]) } : rest
}
