/** Versions of Kubernetes, as people choose them and as its programs report them. */
import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { ConfigError } from '../resource/errors.ts'

/** The oldest Kubernetes that Setpoint supports. CI runs some of the tests on it. */
export const OLDEST_KUBERNETES = '1.30'

/** Checks a chosen version, and gives it as `1.34`, `1.34.3` or `latest`. `source` says where it was chosen. */
export function parseVersion(text: string, source: string = 'the Kubernetes version'): string {
  // In plain JavaScript or YAML, 1.30 with no quotes is the number 1.3.
  const version = String(text).trim().replace(/^v/, '')
  if (version === 'latest') return version
  if (!/^1\.[1-9]\d*(\.(0|[1-9]\d*))?$/.test(version))
    throw new ConfigError(`Cannot use "${text}" as ${source}. Give one such as 1.34 or 1.34.3, or latest.`)
  if (newestFirst(version, OLDEST_KUBERNETES) > 0)
    throw new ConfigError(
      `Cannot use "${text}" as ${source}: the oldest that Setpoint supports is ${OLDEST_KUBERNETES}.`,
    )
  return version
}

/** Orders versions for `sort`. */
export function newestFirst(a: string, b: string): number {
  return b.localeCompare(a, 'en', { numeric: true })
}

/** `1.34` for `1.34.3`. */
export function minorOf(version: string): string {
  return version.split('.').slice(0, 2).join('.')
}

/** Whether the release `1.34.3` is what `1.34` or `1.34.3` asks for. */
export function isReleaseOf(release: string, wanted: string): boolean {
  return release === wanted || minorOf(release) === wanted
}

/** The release of kube-apiserver or kube-controller-manager, such as `1.34.3`. Empty if the program does not say. */
export async function releaseOf(program: string): Promise<string> {
  const { stdout } = await promisify(execFile)(program, ['--version']).catch(() => ({ stdout: '' }))
  return /^Kubernetes v(\d+\.\d+\.\d+)/.exec(stdout)?.[1] ?? ''
}
