const MIB = 2 ** 20
/** A cgroup with no limit reports a number near 2^63. */
const NO_LIMIT = 2 ** 50

/**
 * Says so if a pod's heap size no longer fits its memory limit, as after an edit of the limit alone.
 *
 * @param limit - The container's memory limit in bytes.
 */
export function heapLimitProblem(env: NodeJS.ProcessEnv, limit: number | undefined): string | undefined {
  const heap = Number(/.*--max[-_]old[-_]space[-_]size=(\d+)/.exec(env['NODE_OPTIONS'] ?? '')?.[1])
  if (!env['KUBERNETES_SERVICE_HOST'] || !heap || !limit || limit > NO_LIMIT) return undefined
  const allowed = Math.floor(limit / MIB)
  if (heap >= allowed / 2 && heap < allowed) return undefined
  return (
    `NODE_OPTIONS gives the heap ${heap} MiB, and the container's memory limit is ${allowed} MiB. ` +
    `Set --max-old-space-size=${Math.floor(allowed * 0.75)} there, so that the heap can use the limit and stays below it.`
  )
}
