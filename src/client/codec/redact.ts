/**
 * Keeps Secrets' values and our own credentials out of what the server says.
 *
 * For a bad patch the server echoes the whole patched Secret, stored values included, which
 * we have never seen. So any dump of an object is removed, and then every value that we sent.
 */
import { isJsonObject } from '../../resource/json.ts'
import type { Identity } from '../config/credentials.ts'
import type { Request } from '../http/request.ts'

const HIDDEN = '[hidden]'
/** From the start of an object in JSON or in Go's notation, to the last bracket of any kind. */
const DUMP = /(?:\{|map\[|\[\]byte)(?:.*[}\]]|.*)/s
/** Shorter values are hidden only as whole words, or they would riddle the message. */
const SHORT = 6

export function redactorFor({ target, body }: Request, identity?: Identity): (text: string) => string {
  const credential = identity?.headers.authorization?.toString().replace(/^\S+ /, '')
  const isSecret = /^secrets(\/|$)/.test(target.resource) && body !== undefined
  const values = [
    ...(credential ? [credential] : []),
    ...(isSecret ? valuesIn(JSON.parse(body)).flatMap(spellings) : []),
  ]
  values.sort((a, b) => b.length - a.length)
  return (text) => values.reduce(hide, isSecret ? text.replace(DUMP, HIDDEN) : text)
}

export function hide(text: string, value: string): string {
  if (value.trim() === '') return text
  if (value.length >= SHORT) return text.replaceAll(value, HIDDEN)
  return text.replace(new RegExp(`(?<![\\w-])${value.replace(/[^\w]/g, '\\$&')}(?![\\w-])`, 'g'), HIDDEN)
}

function valuesIn(body: unknown): string[] {
  if (Array.isArray(body))
    return body.filter(isJsonObject).flatMap(({ path, value }) => {
      if (path === '') return valuesIn(value)
      return typeof path === 'string' && /^\/(metadata|type)\b/.test(path) ? [] : leavesOf(value)
    })
  return isJsonObject(body) ? leavesOf([body.data, body.stringData]) : []
}

function leavesOf(value: unknown): string[] {
  if (typeof value === 'string' || typeof value === 'number') return [String(value)]
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(leavesOf) : []
}

function spellings(value: string): string[] {
  const decoded = /^[A-Za-z0-9+/]+=*$/.test(value) ? [Buffer.from(value, 'base64').toString()] : []
  const plain = [value, ...decoded].flatMap((text) => [text, text.trim(), JSON.stringify(text).slice(1, -1)])
  return [...new Set([...plain, Buffer.from(value).toString('base64')])]
}
