/**
 * Makes a container's variables unique, as server-side apply demands, and keeps what they mean in a pod:
 * the last of a name wins, and `$(NAME)` stands for the latest one before it.
 */
export interface EnvVar {
  readonly name: string
  readonly value?: string
  readonly valueFrom?: unknown
}

export function withoutRepeats(env: readonly EnvVar[]): readonly EnvVar[] {
  const nextOf = (at: number): number => env.findIndex(({ name }, i) => i > at && name === env[at]?.name)
  const at = env.findIndex((_, i) => nextOf(i) >= 0)
  const shadowed = env[at]
  if (!shadowed) return env
  const { name, value = '', valueFrom } = shadowed
  // Only a plain value can be written into others. Any other is passed on under a name of its own.
  const isPlain = !valueFrom && !/[$()]/.test(value) && value !== ''
  let alias = `${name}_`
  while (env.some((each) => each.name === alias || each.value?.includes(`$(${alias})`))) alias += '_'
  const standIn = (text: string): string => (text !== `$(${name})` ? text : isPlain ? value : `$(${alias})`)
  const rewritten = env.map((each, i) => {
    const text = i > at && i <= nextOf(at) ? each.value?.replace(/\$\$|\$\([^)]*\)/g, standIn) : each.value
    return text === each.value ? each : { ...each, value: text }
  })
  const needsAlias = !isPlain && rewritten.some((each, i) => each !== env[i])
  return withoutRepeats(rewritten.toSpliced(at, 1, ...(needsAlias ? [{ ...shadowed, name: alias }] : [])))
}
