export interface ImageReference {
  readonly repository: string
  readonly tag?: string
  readonly digest?: string
}

const HOST = String.raw`(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[\da-fA-F:]+\])(?::\d+)?`
const PART = '[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*'
const REFERENCE = new RegExp(
  String.raw`^((?:${HOST}/)?${PART}(?:/${PART})*)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[\da-f]{64}))?$`,
)

/** The parts of `[host/]name[:tag][@digest]`, or `undefined` for anything else. */
export function parseImage(reference: string): ImageReference | undefined {
  const [, repository, tag, digest] = REFERENCE.exec(reference) ?? []
  return repository === undefined ? undefined : { repository, tag, digest }
}
