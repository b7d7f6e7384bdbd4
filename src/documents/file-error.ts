import { ConfigError, messageOf } from '../resource/errors.ts'

const causes: Record<string, string> = {
  EACCES: 'permission denied',
  EEXIST: 'a file is in the way',
  EISDIR: 'it is a folder',
  ENAMETOOLONG: 'the name is too long',
  ENOENT: 'no such file or folder',
  ENOSPC: 'the disk is full',
  ENOTDIR: 'part of the path is a file, not a folder',
  EROFS: 'the file system is read-only',
}

/** A file system failure in plain words. */
export function fileError(verb: 'read' | 'write', path: string, error: unknown): ConfigError {
  const code = error instanceof Error && 'code' in error ? String(error.code) : ''
  return new ConfigError(`Cannot ${verb} ${path}: ${causes[code] ?? messageOf(error)}.`, { cause: error })
}
