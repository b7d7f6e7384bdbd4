/** Bounds on what is read. The largest CRDs in use are about 1 MB and 40 levels deep. */
export const limits = {
  /** Bytes in one file. */
  bytes: 64 * 1024 * 1024,
  /** Levels of nesting in one document. */
  depth: 200,
  /** Values that aliases may add to one file, which stops a small file from expanding without end. */
  aliasedValues: 1_000_000,
} as const
