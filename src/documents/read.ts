/**
 * Reads YAML and JSON as kubectl does.
 * Errors name the file, the line and the cause. They never quote the content, which may be a credential.
 */
import { createReadStream } from 'node:fs'
import { readdir, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { ConfigError } from '../resource/errors.ts'
import { decode, errorAt, fileError } from './text.ts'
import type { ParsedDocument } from './yaml.ts'

/** The size of the largest file that is read, in bytes. */
export const FILE_LIMIT: number = 64 * 1024 * 1024

/** A Kubernetes object as a person wrote it. Only `apiVersion` and `kind` have been checked. */
export interface ManifestObject {
  apiVersion: string
  kind: string
  metadata?: { name?: string; namespace?: string; [field: string]: unknown }
  [field: string]: unknown
}

/** An object and where it was read. */
export interface Manifest {
  readonly object: ManifestObject
  readonly file: string
  readonly line: number
}

/** The documents of a file, without the empty ones. `file` is only used in errors. */
export async function parseDocuments(content: Uint8Array | string, file: string): Promise<ParsedDocument[]> {
  if (content.length > FILE_LIMIT)
    throw new ConfigError(`${file} is larger than the limit of ${FILE_LIMIT / 2 ** 20} MiB. Split it.`)
  const { parseYaml } = await import('./yaml.ts')
  return [...parseYaml(typeof content === 'string' ? content : decode(content, file), file)]
}

/** The objects in files, in folders (their `.yaml`, `.yml` and `.json` files, by name) and in `-`, standard input. */
export async function readManifests(paths: readonly string[]): Promise<Manifest[]> {
  const manifests: Manifest[][] = []
  for (const path of paths) {
    for (const file of await filesAt(path)) {
      manifests.push(await parseManifests(await readLimited(file), file === '-' ? 'standard input' : file))
    }
  }
  return manifests.flat()
}

/** The objects in one file's content, with lists flattened. */
export async function parseManifests(content: Uint8Array | string, file: string): Promise<Manifest[]> {
  return (await parseDocuments(content, file)).flatMap(({ value: root, lineOf }) => {
    function flatten(value: unknown, path: readonly (string | number)[]): Manifest[] {
      if (Array.isArray(value)) return value.flatMap((item, index) => flatten(item, [...path, index]))
      const line = lineOf(path)
      if (!isManifest(value))
        throw errorAt(file, line, 'this is not a Kubernetes object: it needs apiVersion and kind.')
      const { apiVersion, kind, items } = value
      if (!kind.endsWith('List') || !(Array.isArray(items) || items === null)) return [{ object: value, file, line }]
      // The API server leaves the type out of the items of a typed list.
      const type = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) }
      return (items ?? []).flatMap((item: object, index) => flatten({ ...type, ...item }, [...path, 'items', index]))
    }
    return flatten(root, [])
  })
}

function isManifest(value: unknown): value is ManifestObject {
  if (typeof value !== 'object' || value === null || !('apiVersion' in value) || !('kind' in value)) return false
  return typeof value.apiVersion === 'string' && typeof value.kind === 'string'
}

async function filesAt(path: string): Promise<string[]> {
  try {
    if (path === '-' || !(await stat(path)).isDirectory()) return [path]
    const entries = await readdir(path, { withFileTypes: true })
    return entries
      .filter((entry) => !entry.isDirectory() && /^[^.].*\.(ya?ml|json)$/i.test(entry.name))
      .map((entry) => join(path, entry.name))
      .toSorted()
  } catch (error) {
    throw fileError('read', path, error)
  }
}

/** Stops just past the limit, since a pipe may never end. */
async function readLimited(file: string): Promise<Buffer> {
  const chunks: Buffer[] = []
  let size = 0
  try {
    const stream: AsyncIterable<Buffer> = file === '-' ? process.stdin : createReadStream(file)
    for await (const chunk of stream) {
      chunks.push(chunk)
      if ((size += chunk.length) > FILE_LIMIT) break
    }
  } catch (error) {
    throw fileError('read', file, error)
  }
  return Buffer.concat(chunks)
}
