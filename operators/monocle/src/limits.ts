/**
 * Values that fit the schema and cannot work.
 *
 * The API server refuses them when they are new or changed. An object that was stored with one stays valid and
 * editable, and gets a condition instead.
 */
import { parseQuantity, type ValidationRule } from 'setpoint'
import { type Condition, stalled, warning } from './condition.ts'
import type { Spec } from './monocle.ts'

const ELASTICSEARCH_8 = '^[^@]*:v?[89]([.][0-9][^/:@]*)?(@.*)?$'

export const NO_TLS: ValidationRule = {
  rule: "!self.startsWith('https:')",
  message: "Monocle's client has no TLS; use an http URL, as of a proxy that adds TLS",
}

export const NO_ELASTICSEARCH_8: ValidationRule = {
  rule: `!self.matches('${ELASTICSEARCH_8}')`,
  message: 'Elasticsearch 8 and later ask for TLS and a password, which Monocle cannot give; use 7.17',
}

export const ROOM_FOR_AN_INDEX: ValidationRule = {
  rule: "!isQuantity(self) || !quantity(self).isLessThan(quantity('100Mi'))",
  message: 'must be 100Mi or more; a bare number counts bytes, so give a unit, as in 20Gi',
}

const HEAP = '.spec.elasticsearch.heap'
const LIMIT = '.spec.elasticsearch.resources.limits.memory'

/** Optional chaining would be shorter, but the API server cannot estimate its cost. */
function has(object: string, path: string): string {
  const parts = path.split('.')
  return `(${parts
    .slice(1)
    .map((_, i) => `has(${object}${parts.slice(0, i + 2).join('.')})`)
    .join(' && ')})`
}

/** The API server can estimate the size of a map's value only if it is read by index. */
function at(object: string, path: string): string {
  return object + path.replace('.memory', "['memory']")
}

function unedited(path: string): string {
  return `(${has('self', path)} ? ${has('oldSelf', path)} && ${at('self', path)} == ${at('oldSelf', path)} : !${has('oldSelf', path)})`
}

const HEAP_SIZE = `(${has('self', HEAP)} && self${HEAP} != '' ? quantity(self${HEAP}.upperAscii() + 'i') : quantity('512Mi'))`
const HEAP_FITS =
  `!${has('self', LIMIT)} || (type(${at('self', LIMIT)}) == int ? ${HEAP_SIZE}.asInteger() < ${at('self', LIMIT)} ` +
  `: ${HEAP_SIZE}.isLessThan(quantity(${at('self', LIMIT)})))`
const HEAP_TOO_LARGE = 'the heap, 512m unless set, must be below resources.limits.memory; make the limit twice the heap'

/** One rule on `elasticsearch` would refuse a stored object every edit there. Only a new object has no status. */
export const HEAP_RULES: readonly ValidationRule[] = [
  'has(self.status)',
  `(${unedited(HEAP)} && ${unedited(LIMIT)})`,
].map((exempt) => ({
  rule: `${exempt} || ${HEAP_FITS}`,
  message: HEAP_TOO_LARGE,
  fieldPath: HEAP,
}))

export const BACKUP_RULES: readonly ValidationRule[] = [
  {
    rule: `!${has('self', '.spec.restoreFrom')} || ${has('oldSelf', '.spec.restoreFrom')}`,
    message: 'only a new instance can be restored, so that no data is overwritten; make one under another name',
    fieldPath: '.spec.restoreFrom',
  },
  ...['.spec.backup', '.spec.restoreFrom'].map((fieldPath) => ({
    rule: `!${has('self', fieldPath)} || !${has('self', '.spec.elasticsearch.url')} || self.spec.elasticsearch.url == ''`,
    message: "the operator does not manage an external Elasticsearch; use that server's own snapshots",
    fieldPath,
  })),
]

/** Only the URL stalls the instance. With the others it may be running, and then its pods tell. */
export function checkSpec({ elasticsearch = {}, storageSize }: Spec): Condition | undefined {
  const { url, image = '', heap, resources } = elasticsearch
  if (url)
    return url.startsWith('https:')
      ? stalled('TlsNotSupported', `spec.elasticsearch.url: ${NO_TLS.message}.`)
      : undefined
  if (new RegExp(ELASTICSEARCH_8).test(image))
    return warning(
      'UnsupportedElasticsearch',
      'spec.elasticsearch.image is 8 or later, which works only with xpack.security.enabled=false in ' +
        'spec.elasticsearch.env. Data that it has started on cannot go back to 7.17.',
    )
  const limit = parseQuantity(resources?.limits?.memory ?? 0)
  if (limit > 0 && parseQuantity(`${(heap || '512m').toUpperCase()}i`) >= limit)
    return warning('HeapAboveLimit', `spec.elasticsearch.heap: ${HEAP_TOO_LARGE}.`)
  return storageSize && parseQuantity(storageSize) < parseQuantity('100Mi')
    ? warning('StorageTooSmall', `spec.storageSize: ${ROOM_FOR_AN_INDEX.message}.`)
    : undefined
}
