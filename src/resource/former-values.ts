/**
 * Masks the text that a write takes out of an object. It may be a copy of a Secret that an earlier process made, whose
 * value this process has never seen and so cannot recognise.
 */
import { fieldOf, isJsonObject } from './json.ts'
import type { AnyObject } from './object.ts'
import { isCredentialKey, MASK } from './secrets.ts'
import { SHORTEST } from './secrets-index.ts'

const BUILT_IN = /^(v1|[a-z]+\/v\w+|[\w.]+\.k8s\.io\/v\w+)$/
/** Where Kubernetes' own kinds hold free text. In any other kind, every field may. */
const FREE_TEXT = new Set(['data', 'binaryData', 'annotations', 'value', 'args', 'command'])
/** These say what something is, and tell the items of a list apart. */
const IDENTIFYING = new Set(['apiVersion', 'kind', 'name', 'namespace', 'type', 'image'])
const WORD = /[^\s"'`:=,;@&?{}[\]()<>]+/g

export interface Succession {
  /** What the object became. Absent if it was deleted, or the write failed. */
  readonly successor?: AnyObject
  readonly mask: (text: string) => string
  /** Whether the object is known to hold no Secret's value that `mask` would miss. */
  readonly isKnown: boolean
}

interface Place {
  /** What the text is the value of: its field, its variable, or the argument before it. */
  readonly label: string
  readonly isFreeText: boolean
}

/** Leaves alone whatever `successor` has too, so a diff of the two names the same fields as before. */
export function maskFormerValues(object: AnyObject, { successor, mask, isKnown }: Succession): AnyObject {
  const isBuiltIn = BUILT_IN.test(object.apiVersion)
  let staying: ReadonlySet<string> | undefined

  function maskText(text: string, next: unknown, { label, isFreeText }: Place): string {
    const [masked, nextMasks] = [mask(text), typeof next === 'string' ? masksIn(mask(next)) : 0]
    // Where a Secret's value has come in, its former value may have gone out, whatever it looked like.
    if (nextMasks > masksIn(masked)) return MASK
    if (isKnown || !(isFreeText || nextMasks > 0)) return text
    staying ??= new Set([MASK, ...stringsOf(successor).map(mask)].flatMap((each) => each.match(WORD) ?? []))
    return maskLeavingWords(masked, staying, label)
  }

  function visit(value: unknown, next: unknown, place: Place): unknown {
    if (value === next) return value
    if (typeof value === 'string') return maskText(value, next, place)
    if (Array.isArray(value))
      return value.map((item: unknown, index) => {
        const previous: unknown = value[index - 1]
        const label = typeof previous === 'string' ? previous : place.label
        return visit(item, counterpartOf(item, index, next), { ...place, label })
      })
    if (!isJsonObject(value)) return value
    const entries = Object.entries(value).map(([key, each]) => {
      if (key.includes('.setpoint.dev/')) return [key, each]
      const isOwnText = isBuiltIn ? FREE_TEXT.has(key) : !IDENTIFYING.has(key) && typeof each === 'string'
      const isFreeText = place.isFreeText || isOwnText || (!isBuiltIn && isListOfText(each))
      const label = key === 'value' && typeof value.name === 'string' ? value.name : key
      return [key, visit(each, fieldOf(next, key), { label, isFreeText })]
    })
    return Object.fromEntries(entries)
  }

  // Status is left out, since the process that wrote a condition has masked it.
  const { metadata, status: _, ...content } = object as AnyObject & { status?: unknown }
  const { labels, annotations } = metadata
  const free = { ...(labels && { labels }), ...(annotations && { annotations }) }
  const masked = (part: object, next: unknown): object => visit(part, next, { label: '', isFreeText: false }) as object
  return { ...object, ...masked(content, successor), metadata: { ...metadata, ...masked(free, successor?.metadata) } }
}

function masksIn(text: string): number {
  return text.split(MASK).length - 1
}

function isListOfText(value: unknown): boolean {
  return Array.isArray(value) && value.every((item) => typeof item === 'string')
}

function stringsOf(value: unknown): string[] {
  if (typeof value === 'string') return [value]
  if (Array.isArray(value)) return value.flatMap(stringsOf)
  return isJsonObject(value) ? Object.entries(value).flatMap(([key, each]) => [key, ...stringsOf(each)]) : []
}

/** An item is followed by its name or its text, since an insertion moves all those after it. */
function counterpartOf(item: unknown, index: number, next: unknown): unknown {
  if (!Array.isArray(next)) return undefined
  const name = fieldOf(item, 'name')
  if (typeof name !== 'string') return next.includes(item) ? item : next[index]
  return fieldOf(next[index], 'name') === name ? next[index] : next.find((each) => fieldOf(each, 'name') === name)
}

/** Masks each run of words that do not stay. A short one, such as `8080`, is shown unless it is a credential. */
function maskLeavingWords(text: string, staying: ReadonlySet<string>, label: string): string {
  const runs: { start: number; end: number; label: string }[] = []
  let previous = { word: label, end: -1 }
  for (const { 0: word, index: start } of text.matchAll(WORD)) {
    const [run, end] = [runs.at(-1), start + word.length]
    if (!staying.has(word)) {
      if (run?.end === previous.end && !text.slice(run.end, start).includes('\n')) run.end = end
      else runs.push({ start, end, label: previous.word })
    }
    previous = { word, end }
  }
  let [masked, done] = ['', 0]
  for (const run of runs) {
    const words = text.slice(run.start, run.end)
    const isCredential = isCredentialKey(label) || isCredentialKey(run.label) || text[run.end] === '@'
    if (!isCredential && words.length < SHORTEST) continue
    masked += text.slice(done, run.start) + MASK
    done = run.end
  }
  return masked + text.slice(done)
}
