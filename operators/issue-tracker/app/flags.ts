import { parseArgs } from 'node:util'
import { ConfigError } from 'setpoint'

export interface Flags {
  readonly kubeconfig?: string
  readonly context?: string
  readonly namespace?: string
  readonly port: number
}

export function readFlags(): Flags {
  const text = { type: 'string' } as const
  const { values } = parseArgs({ options: { kubeconfig: text, context: text, namespace: text, port: text } })
  const { port = '3000', namespace } = values
  if (!/^\d+$/.test(port) || Number(port) > 65_535)
    throw new ConfigError(`--port is "${port}". Give a number up to 65535, or 0 for a free port.`)
  // An empty namespace would list all of them, while writes went to one.
  if (namespace === '') throw new ConfigError('--namespace is empty. Name one, or leave the flag out.')
  return { ...values, port: Number(port) }
}
