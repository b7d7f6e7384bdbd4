/** Bounds on what is read. A CRD must fit in one API request, which is at most 3 MiB. */
export const limits = {
  /** Bytes in one file. */
  bytes: 64 * 1024 * 1024,
  /** Tokens in one YAML file. Each costs the parser hundreds of bytes, and a megabyte of CRDs has about 70,000. */
  tokens: 4_000_000,
  /** Levels of nesting in one document. */
  depth: 200,
  /** Values that aliases may add to one file, which stops a small file from expanding without end. */
  aliasedValues: 1_000_000,
} as const
