import { parseArgs } from 'node:util'
import { type Duration, milliseconds } from '../resource/duration.ts'
import { ConfigError } from '../resource/errors.ts'
import { parseLabels } from '../resource/selector.ts'
import type { Flag } from '../services/service.ts'
import type { StartOptions } from './options.ts'

const FLAGS = {
  kubeconfig: { value: 'file', help: 'Default: KUBECONFIG, then in-cluster, then ~/.kube/config' },
  context: { value: 'name', help: "Default: the kubeconfig's current context" },
  namespace: { value: 'name', help: 'Watch only this namespace; repeatable. Default: WATCH_NAMESPACE, or all' },
  'namespace-selector': { value: 'labels', help: 'Work only in the namespaces that match, such as team=a' },
  'operator-namespace': { value: 'name', help: "Where it is installed. Default: the pod's or the context's" },
  'metrics-bind-address': { value: 'address', help: 'Serves /metrics. Default :8080' },
  'metrics-secure': { help: 'Serve metrics over TLS, to callers whom the API server authorises' },
  'metrics-cert-path': { value: 'folder', help: 'tls.crt and tls.key for metrics. Default: self-signed' },
  'health-probe-bind-address': { value: 'address', help: 'Serves /healthz and /readyz. Default :8081' },
  'inspector-bind-address': {
    value: 'address',
    help: 'Serves the inspector, on loopback unless a host is given. Default off',
  },
  'profiling-bind-address': { value: 'address', help: 'Serves CPU and heap profiles, on loopback only. Default off' },
  'webhook-bind-address': { value: 'address', help: 'Serves webhooks, if there are any. Default :9443' },
  'webhook-url': { value: 'url', help: 'Where the API server reaches the webhooks from outside the cluster' },
  'webhook-cert-path': { value: 'folder', help: 'tls.crt and tls.key for webhooks. Default: made and rotated' },
  'webhook-filter': { help: "Apply the webhooks' namespace selectors itself, as it must under OLM" },
  'leader-elect': { help: 'Work only while holding the Lease' },
  'leader-election-namespace': { value: 'name', help: "Default: the operator's own" },
  'leader-election-id': { value: 'name', help: "The Lease's name. Default: from the operator's" },
  'leader-elect-lease-duration': {
    value: 'time',
    help: 'How long others wait for a Lease that is not renewed. Default 15s',
  },
  'leader-elect-renew-deadline': { value: 'time', help: 'How long a holder works without a renewal. Default 10s' },
  'leader-elect-retry-period': { value: 'time', help: 'How often the leader renews. Default 2s' },
  shards: { value: 'number', help: 'Divide the work into this many slots among all replicas' },
  'max-concurrent-requests': { value: 'number', help: 'Requests to the API server at once' },
  'log-level': { value: 'level', help: 'debug, info, warn, error or silent. Default info' },
  'log-format': { value: 'format', help: 'json or text. Default: text on a terminal' },
  help: { help: 'Show this' },
} satisfies Record<string, Flag>

type FlagName = keyof typeof FLAGS

const flags: [string, Flag][] = Object.entries(FLAGS)

/** A flag that two of these share, or that is one of every operator's. */
export function repeatedFlag(settings: readonly [string, Flag][]): string | undefined {
  return [...flags, ...settings].map(([name]) => name).find((name, i, all) => all.indexOf(name) < i)
}

/** @param settings - The help for the settings of its services. */
export function usage(operator: string, settings: string = ''): string {
  const lines = flags.map(
    ([name, { value, help }]) => `  ${`--${name}${value ? ` <${value}>` : ''}`.padEnd(42)}${help}`,
  )
  return [
    `Runs the ${operator} operator.\n\nFlags:`,
    ...lines,
    `${settings}\nAn address is host:port or :port, and 0 turns the server off.`,
    '\nExample:\n  node operator.mjs --namespace team-a --leader-elect\n',
  ].join('\n')
}

function readFlags(argv: readonly string[], known: readonly [string, Flag][]): Map<string, string[]> {
  const options = Object.fromEntries(
    known.map(([name, { value }]) => [name, { type: value ? 'string' : 'boolean' } as const]),
  )
  // Not strict, so that a switch takes `=false` as Go's do, and the messages are ours.
  const { tokens } = parseArgs({
    args: [...argv],
    options: { ...options, help: { type: 'boolean', short: 'h' } },
    strict: false,
    tokens: true,
  })
  const given = new Map<string, string[]>()
  for (const token of tokens) {
    if (token.kind === 'option-terminator') continue
    if (token.kind === 'positional')
      throw new ConfigError(`Unexpected argument ${JSON.stringify(token.value)}. See --help for the flags.`)
    const { name, rawName, value, inlineValue } = token
    const flag = known.find(([each]) => each === name)?.[1]
    if (!flag) throw new ConfigError(`Unknown flag ${rawName}. See --help for the flags.`)
    if (flag.value && (value === undefined || (!inlineValue && value.startsWith('--'))))
      throw new ConfigError(`${rawName} needs a value: ${rawName} <${flag.value}>.`)
    given.set(name, [...(given.get(name) ?? []), value ?? 'true'])
  }
  return given
}

/** The options of a standalone operator, or `'help'`. */
export function parseFlags(
  argv: readonly string[],
  env: NodeJS.ProcessEnv,
  settings: readonly [string, Flag][] = [],
): StartOptions | 'help' {
  const given = readFlags(argv, [...flags, ...settings])
  if (given.has('help')) return 'help'
  const text = (name: FlagName): string | undefined => given.get(name)?.at(-1) || undefined
  const refuse = (name: FlagName, wanted: string): never => {
    throw new ConfigError(`Cannot use ${JSON.stringify(text(name) ?? '')} as --${name}: give ${wanted}.`)
  }
  const oneOf = <const T extends string>(name: FlagName, choices: readonly T[]): T | undefined => {
    if (!given.has(name)) return undefined
    return choices.find((each) => each === text(name)) ?? refuse(name, choices.join(', ').replace(/, (?=\w+$)/, ' or '))
  }
  const isOn = (name: FlagName): boolean => oneOf(name, ['true', 'false']) === 'true'
  const count = (name: FlagName): number | undefined => {
    if (!given.has(name)) return undefined
    return /^[1-9]\d*$/.test(text(name) ?? '') ? Number(text(name)) : refuse(name, 'a whole number from 1')
  }
  const duration = (name: FlagName): number | undefined => {
    if (!given.has(name)) return undefined
    try {
      return milliseconds((text(name) ?? '') as Duration)
    } catch {
      return refuse(name, 'a duration such as 15s or 500ms')
    }
  }
  const namespaces = (given.get('namespace') ?? [env['WATCH_NAMESPACE'] ?? '']).flatMap((list) => list.split(','))
  if (given.get('namespace')?.some((list) => /^[\s,]*$/.test(list)))
    throw new ConfigError('Cannot use an empty --namespace: give a name, or leave the flag out to watch all.')
  return {
    ...(settings.length > 0 && { flags: given }),
    kubeconfig: text('kubeconfig'),
    context: text('context'),
    namespaces: namespaces.map((each) => each.trim()).filter(Boolean),
    ...(given.has('namespace-selector') && {
      namespaceSelector: parseLabels(given.get('namespace-selector')?.join() ?? ''),
    }),
    operatorNamespace: text('operator-namespace'),
    metricsBindAddress: text('metrics-bind-address') ?? ':8080',
    metricsSecure: isOn('metrics-secure'),
    metricsCertPath: text('metrics-cert-path'),
    healthProbeBindAddress: text('health-probe-bind-address') ?? ':8081',
    inspectorBindAddress: text('inspector-bind-address'),
    profilingBindAddress: text('profiling-bind-address'),
    webhookBindAddress: text('webhook-bind-address'),
    webhookUrl: text('webhook-url'),
    webhookCertPath: text('webhook-cert-path'),
    webhookFilter: isOn('webhook-filter'),
    leaderElect: isOn('leader-elect'),
    leaderElectionNamespace: text('leader-election-namespace'),
    leaderElectionId: text('leader-election-id'),
    leaseDuration: duration('leader-elect-lease-duration'),
    renewDeadline: duration('leader-elect-renew-deadline'),
    retryPeriod: duration('leader-elect-retry-period'),
    shards: count('shards'),
    maxConcurrentRequests: count('max-concurrent-requests'),
    logLevel: oneOf('log-level', ['debug', 'info', 'warn', 'error', 'silent']),
    logFormat: oneOf('log-format', ['json', 'text']),
  }
}
