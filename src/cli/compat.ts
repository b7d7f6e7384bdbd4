import { execFile } from 'node:child_process'
import { existsSync } from 'node:fs'
import { promisify } from 'node:util'
import { FILE_LIMIT, parseManifests, readManifests } from '../documents/read.ts'
import { crdsOf } from '../manifests/crds.ts'
import { loadOperator } from '../project/load.ts'
import { findProject } from '../project/project.ts'
import { ConfigError } from '../resource/errors.ts'
import { breakingChanges } from '../schema/compat/crds.ts'
import { describeChange, describeGroups } from '../schema/compat/report.ts'
import type { Crd } from '../schema/crd.ts'
import { crdsIn } from '../schema/read-crds.ts'
import { note, paint, print } from './output.ts'

const CRDS = 'install/crds.yml'

export async function compat(
  old: string,
  next: string | undefined,
  options: { project?: string; all?: boolean },
): Promise<void> {
  if (next === undefined && (old === '-' || /\.(ya?ml|json)$/i.test(old)) && (old === '-' || existsSync(old))) {
    throw new ConfigError(`Give a second file to compare ${old} with, or a git revision alone.`)
  }
  if (old === '-' && next === '-') throw new ConfigError('Only one of the two can come from standard input.')
  const before = next === undefined ? await committedCrds(findProject(options.project), old) : await crdsAt(old)
  const after = next === undefined ? await projectCrds(findProject(options.project)) : await crdsAt(next)
  const changes = breakingChanges(before, after)
  if (changes.length === 0) return print(paint('green', 'No breaking changes.'))
  for (const line of options.all ? changes.map(describeChange) : describeGroups(changes)) print(line)
  note(`\n${changes.length} breaking ${changes.length > 1 ? 'changes' : 'change'}. Undo, or move to a new version.`)
  if (!options.all && new Set(changes.map(({ change }) => change)).size < changes.length)
    note('Equal changes are grouped. --all prints a line for each.')
  process.exitCode = 1
}

async function crdsAt(path: string): Promise<Crd[]> {
  return crdsIn(await readManifests([path]), [path])
}

async function projectCrds(project: string): Promise<Crd[]> {
  return crdsOf(await loadOperator(project))
}

/** The committed file is what that revision installed, and reading it runs none of its code. */
async function committedCrds(project: string, revision: string): Promise<Crd[]> {
  const git = async (failure: string, ...args: string[]): Promise<Buffer> => {
    try {
      return (await promisify(execFile)('git', args, { cwd: project, encoding: 'buffer', maxBuffer: FILE_LIMIT }))
        .stdout
    } catch (error) {
      const absent = error instanceof Error && 'code' in error && error.code === 'ENOENT'
      throw new ConfigError(absent ? 'Cannot find git on PATH. Install it, or compare two files.' : failure)
    }
  }
  await git(`${project} is not in a git repository. Compare two files instead.`, 'rev-parse', '--git-dir')
  const unknown = `Git knows no revision "${revision}" here. In a shallow clone, fetch it first.`
  const commit = await git(unknown, 'rev-parse', '--verify', '--end-of-options', `${revision}^{commit}`)
  const missing = `Revision "${revision}" has no ${CRDS} for this project. Choose one in which it is committed.`
  const content = await git(missing, 'cat-file', 'blob', `${commit.toString().trim()}:./${CRDS}`)
  const manifests = await parseManifests(content, `${revision}:${CRDS}`)
  // An operator may have had no kinds of its own.
  return manifests.length > 0 ? crdsIn(manifests, [`${revision}:${CRDS}`]) : []
}
