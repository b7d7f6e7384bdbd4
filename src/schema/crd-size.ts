/** How a CRD's size limits the ways to install it. */
import { ConfigError } from '../resource/errors.ts'
import type { Crd } from './crd.ts'

/** The API server's limit on an object's annotations, in one of which `kubectl apply` keeps a copy of the object. */
const ANNOTATION_LIMIT = 256 * 1024

/** etcd's default limit on a request, and so on an object. */
const OBJECT_LIMIT = 1536 * 1024

function bytesOf(value: object): number {
  // Go writes these three characters as six bytes each.
  return Buffer.byteLength(JSON.stringify(value).replace(/[<>&]/g, '\\u0000'))
}

const kibibytes = (bytes: number): string => `${Math.ceil(bytes / 1024)} KiB`

function howToShrink({ spec: { versions } }: Crd): string {
  const fields = versions.flatMap(({ name: version, schema }) =>
    ['spec', 'status'].flatMap((part) =>
      Object.entries(schema.openAPIV3Schema.properties?.[part]?.properties ?? {}).map(([name, field]) => ({
        // The warning is also a comment in crds.yml, so it must stay on one line.
        path: `${version} ${part}.${name.replace(/\s|\p{Cc}/gu, ' ')}`,
        bytes: bytesOf(field),
      })),
    ),
  )
  const largest = fields.sort((a, b) => b.bytes - a.bytes).slice(0, 3)
  return (
    `Its largest fields are ${largest.map(({ path, bytes }) => `${path} (${kibibytes(bytes)})`).join(', ')}. ` +
    'compactPodTemplateSpec, compactJobTemplateSpec and opaque() take less room.'
  )
}

/** A warning if plain `kubectl apply` cannot install the CRD. It throws if nothing can. */
export function checkSize(crd: Crd): string | undefined {
  const { name } = crd.metadata
  // kubectl adds a little to the copy.
  const bytes = bytesOf(crd) + 256
  if (bytes > OBJECT_LIMIT) {
    throw new ConfigError(
      `The CRD ${name} is ${kibibytes(bytes)}, and a cluster stores at most ${kibibytes(OBJECT_LIMIT)}. ${howToShrink(crd)}`,
    )
  }
  if (bytes <= ANNOTATION_LIMIT) return undefined
  return `${name} is over 256 KiB, so install it with \`kubectl apply --server-side\`. It is ${kibibytes(bytes)}. ${howToShrink(crd)}`
}
